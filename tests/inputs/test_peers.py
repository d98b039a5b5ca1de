import contextlib
import json
import zipfile
from datetime import date

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from inspect_ai import log
from inspect_ai.scorer import Score

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.export import export
from nerfwatch.interchange.picking import pick_pair
from nerfwatch.interchange.results import read_many, read_parts, read_samples
from nerfwatch.interchange.tidy import tidy

QUICK = settings(
    derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)


def pick_arms(paths, baseline, candidate):
    return pick_pair(read_parts(paths), baseline, candidate)


def inspect_log(path, marks, model="mock/a"):
    """A log with one sample for each question in `marks`. A mark of None is a failed call."""
    error = log.EvalError(message="500", traceback="", traceback_ansi="")
    samples = [
        log.EvalSample(
            id=number,
            epoch=1,
            input=question,
            target="yes",
            scores={"match": Score(value="I" if mark is None else mark)},
            error=error if mark is None else None,
        )
        for number, (question, mark) in enumerate(marks.items(), 1)
    ]
    spec = log.EvalSpec(
        created="2026-03-14T00:00:00Z", task="t", dataset={}, model=model, config={}
    )
    log.write_eval_log(log.EvalLog(status="success", eval=spec, samples=samples), path)
    return path


def promptfoo(topic, success, prompt="Tell me of {{topic}}", **fields):
    fixed = {"provider": {"id": "mock:a"}, "prompt": {"label": prompt}, "vars": {"topic": topic}}
    return fixed | {"success": success} | fields


@pytest.mark.parametrize(
    ("pattern", "scores"),
    [
        ("inspect/popularity_llama*", [(3, 4)]),
        ("inspect/popularity_cancelled.json", [(2, 3)]),
        ("inspect/mmlu*", [(0, 1), (0, 1)]),
        ("inspect/arc*", [(1, 3), (5, 5)]),
        ("promptfoo/v2*", [(4, 8), (4, 8)]),
        ("promptfoo/v3*", [(8, 8)]),
        ("lm-eval/*.jsonl", [(0, 10)]),
        ("lm-eval/*/*.jsonl", [(2, 4), (2, 4)]),
    ],
)
def test_public_logs_give_their_own_scores_and_pair_up(public_files, pattern, scores):
    samples = read_many(sorted((public_files / "peer-logs").glob(pattern)))
    arms = samples.filter(metric=samples["metric"][0]).partition_by("arm")
    assert [(arm["correct"].sum(), arm["correct"].count()) for arm in arms] == scores
    assert set(arms[0]["item"]) <= set(arms[-1]["item"])
    assert not any(arm.select("item", "run").is_duplicated().any() for arm in arms)


def test_shuffled_logs_of_one_model_pair_by_question(tmp_path):
    before = inspect_log(tmp_path / "before.eval", {"Secret one?": "C", "Secret two?": "I"})
    after = inspect_log(tmp_path / "after.json", {"Secret two?": "I", "Secret one?": "C"})
    samples = read_many([before, after])
    assert set(samples["arm"]) == {"before", "after"}
    assert samples.select("item", "correct").n_unique() == 2
    assert "Secret" not in samples.write_csv()
    for names in (("mock/a", "mock/a"), ("before.eval", str(after)), ("before", "after")):
        picked, baseline, candidate = pick_arms([before, after], *names)
        assert picked.filter(arm=baseline)["correct"].to_list() == [True, False]
        assert picked.filter(arm=candidate)["correct"].to_list() == [False, True]


def test_logs_of_one_model_add_questions_or_repeats(tmp_path):
    first = inspect_log(tmp_path / "1.json", {"One?": "C"})
    other_task = inspect_log(tmp_path / "2.json", {"Two?": "C"})
    repeat = inspect_log(tmp_path / "3.json", {"One?": "I"})
    candidate = inspect_log(tmp_path / "4.json", {"One?": "I"}, "mock/b")
    assert set(read_many([first, other_task])["arm"]) == {"mock/a"}
    picked, *_ = pick_arms([first, other_task, repeat, candidate], "mock/a", "mock/b")
    assert picked.filter(arm="mock/a")["run"].to_list() == [0, 0, 1]


def test_tables_with_one_arm_name_still_compare(file):
    paths = [file(f"{name}/r.csv", f"item,arm,run,correct\nq,m,0,{name}") for name in "10"]
    samples, baseline, candidate = pick_arms(paths, "m", "m")
    assert samples.select("arm", "correct").rows() == [(baseline, True), (candidate, False)]
    assert baseline != candidate
    with pytest.raises(NerfwatchError, match=r'no model "x".*m \(in .*1/r\.csv'):
        pick_arms(paths, "m", "x")
    with pytest.raises(NerfwatchError, match="share samples"):
        pick_arms(paths, "m", str(paths[0]))


def test_failed_calls_in_logs_are_errors(tmp_path, file):
    inspected = inspect_log(tmp_path / "a.eval", {"A?": None, "B?": float("nan"), "C?": "I"})
    records = [
        promptfoo("a", False, error="429", failureReason=2),
        promptfoo("b", False, error="API error"),
        promptfoo("c", False, error="Expected x", gradingResult={"pass": False}),
    ]
    for path in (inspected, file("p.json", json.dumps({"results": {"results": records}}))):
        assert read_samples(path)["correct"].to_list() == [None, None, False]


def test_cached_repeats_are_one_sample(file):
    records = [promptfoo("a", True, response={"cached": hit}) for hit in (False, True, False)]
    assert read_samples(file("p.json", json.dumps(records)))["run"].to_list() == [0, 1]


def test_two_prompts_of_one_file_can_be_compared(file):
    records = [promptfoo("a", False, "New", promptIdx=1), promptfoo("a", True, "Old", promptIdx=0)]
    samples, *_ = pick_arms([file("p.json", json.dumps(records))], "mock:a#1", "mock:a#2")
    assert (samples["correct"].to_list(), samples["item"].n_unique()) == ([True, False], 1)


def test_each_metric_of_a_reply_is_a_row(file):
    reply = {"doc_id": 0, "doc": {"q": "?"}, "filtered_resps": ["4"], "metrics": ["f1", "acc"]}
    path = file("org__model/samples.jsonl", json.dumps(reply | {"f1": 0.5, "acc": 1.0}))
    rows = read_samples(path).select("arm", "metric", "score").rows()
    assert rows == [("org/model", "f1", 0.5), ("org/model", "acc", 1)]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
)
fields = "provider prompt vars success response latencyMs testIdx doc doc_id filtered_resps metrics"


@settings(QUICK, max_examples=150)
@given(st.dictionaries(st.sampled_from(fields.split()), json_values, max_size=2))
def test_a_mangled_log_gives_samples_or_a_clear_error(file, changes):
    for record in (promptfoo("a", True), {"doc_id": 0, "doc": {}, "filtered_resps": [], "acc": 1}):
        with contextlib.suppress(NerfwatchError):
            assert read_samples(file("log.json", json.dumps([record, record | changes]))).height


def test_a_damaged_inspect_log_is_refused(tmp_path, file):
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as archive:
        archive.writestr("header.json", "{")
    for path in (tmp_path / "a.eval", file("b.eval", "text"), file("c.json", '{"eval": {')):
        with pytest.raises(NerfwatchError, match=path.name):
            read_samples(path)


@QUICK
@given(st.lists(st.text("=+-@'\",;\t\r\n a0é"), min_size=1, max_size=4))
def test_exported_tables_read_back_equal_and_hold_no_formula(tmp_path, answers):
    rows = [{"item": "=cmd()", "arm": "a", "run": 1, "correct": 1, "answer": a} for a in answers]
    for name in ("r.csv", "r.parquet"):
        [path] = export(tidy(rows), tmp_path / name)
        assert read_samples(path).equals(tidy(rows))
    cells = pl.read_csv(tmp_path / "r.csv", infer_schema=False).unpivot()["value"]
    assert not cells.str.contains(r"^[=+\-@\t\r]").any()


def test_exported_logs_open_in_inspect_and_read_back_equal(tmp_path):
    samples = tidy(
        {
            "item": ["1", "1", "2", "1"],
            "arm": ["org/a", "org/a", "org/a", "org:a"],
            "run": [date(2026, 3, day) for day in (14, 15, 14, 14)],
            "correct": [True, False, None, True],
            "cost": [0.25, None, None, 1e-7],
        }
    )
    paths = export(samples, tmp_path / "out" / "study.eval")
    assert len(log.list_eval_logs(str(tmp_path / "out"))) == 2
    assert log.read_eval_log(paths[0]).results.scores[0].metrics["accuracy"].value == 0.5
    order = ("arm", "item", "run")
    assert read_many(paths).sort(order).equals(samples.sort(order))
