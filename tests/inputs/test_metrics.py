import json

import polars as pl
import pytest
from inspect_ai import log
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score

from nerfwatch.demo.watch import simulated_watch
from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import export, one_row_a_sample, read_many, tidy
from nerfwatch.interchange.picking import pick_pair
from nerfwatch.interchange.results import read_parts, read_sources
from nerfwatch.interchange.traces import traces


def inspect_log(path, scores, model="mock/a"):
    """A log with a sample for each question in `scores`, which has its scores by scorer."""
    samples = [
        log.EvalSample(
            id=number,
            epoch=1,
            input=question,
            target="Lima",
            output=ModelOutput.from_content(model, f"{model} says so"),
            scores={k: v if isinstance(v, Score) else Score(value=v) for k, v in own.items()},
        )
        for number, (question, own) in enumerate(scores.items(), 1)
    ]
    spec = log.EvalSpec(
        created="2026-03-14T00:00:00Z", task="t", dataset={}, model=model, config={}
    )
    log.write_eval_log(log.EvalLog(status="success", eval=spec, samples=samples), path)
    return path


def marks(*paths, scale=None):
    return read_many(paths, scale=scale).select("metric", "score", "outcome").rows()


def test_each_scorer_of_an_inspect_log_is_a_metric(tmp_path, caplog):
    unjudged = Score(value="I", explanation="Grade not found in model output: Hmm")
    scores = {"match": "C", "part": "P", "f1": 0.25, "qa": unjudged, "d": {"x": True}, "tag": "red"}
    assert marks(inspect_log(tmp_path / "a.json", {"A?": scores})) == [
        ("match", 1, "ok"),
        ("part", 0.5, "ok"),
        ("f1", 0.25, "ok"),
        ("qa", None, "error"),
        ("d.x", 1, "ok"),
    ]
    assert "tag cannot be compared" in caplog.text


def test_a_scale_applies_to_the_metrics_that_are_on_it_in_any_file(tmp_path):
    before = inspect_log(tmp_path / "a.json", {"A?": {"match": "C", "stars": 5}})
    after = inspect_log(tmp_path / "b.json", {"A?": {"match": "C", "stars": 1}}, "mock/b")
    assert [score for _, score, _ in marks(before, after, scale=(1, 5))] == [1, 1, 1, 0]
    with pytest.raises(NerfwatchError, match=r"stars.*--scale"):
        marks(before, after)


def test_a_promptfoo_test_and_its_assertions_are_metrics_and_a_failed_judge_is_an_error(file):
    def result(topic, *parts):
        graded = [
            {"assertion": assertion, "pass": score > 0.5, "score": score, "reason": reason}
            for assertion, score, reason in parts
        ]
        success = all(each["pass"] for each in graded)
        fixed = {"provider": "a", "prompt": {"raw": topic}, "vars": {"topic": topic}}
        return fixed | {"success": success, "gradingResult": {"componentResults": graded}}

    tone, contains = {"type": "llm-rubric", "metric": "tone"}, {"type": "contains"}
    broken = (tone, 0, "Could not extract JSON from llm-rubric response")
    records = [
        result("a", (tone, 0.8, "Kind"), (contains, 1, "")),
        result("b", broken),
        result("c", broken, (contains, 0, "")),
    ]
    assert marks(file("p.json", json.dumps(records))) == [
        *[("pass", 1, "ok"), ("tone", 0.8, "ok"), ("contains", 1, "ok")],
        *[("pass", None, "error"), ("tone", None, "error")],
        *[("pass", 0, "ok"), ("tone", None, "error"), ("contains", 0, "ok")],
    ]


def test_each_filter_of_lm_eval_is_a_metric_and_an_unextracted_answer_is_unparsable(file):
    reply = {"doc_id": 0, "doc": {"q": "?"}, "metrics": ["exact_match"]}
    lines = [
        reply | {"filter": "strict", "filtered_resps": ["[invalid]"], "exact_match": 0.0},
        reply | {"filter": "loose", "filtered_resps": ["4"], "exact_match": 1.0},
    ]
    path = file("m/samples.jsonl", "\n".join(map(json.dumps, lines)))
    assert marks(path) == [("strict", 0, "unparsable"), ("loose", 1, "ok")]


@pytest.mark.parametrize("wrapped", [False, True])
def test_deepeval_metrics_are_read_with_higher_as_better(file, wrapped):
    metrics = [
        {"name": "Faithfulness", "score": 0.75, "threshold": 0.5, "success": True, "reason": "Ok"},
        {"name": "Toxicity", "score": 0.25, "threshold": 0.5, "success": True},
        {"name": "Tone [GEval]", "threshold": 0.5, "success": False, "error": "Invalid JSON"},
    ]
    case = {"name": "test_peru", "input": "Capital?", "actualOutput": "Lima", "success": False}
    run = {"testCases": [case | {"metricsData": metrics}], "metricsScores": [{"metric": "x"}]}
    path = file("run.json", json.dumps({"testRunData": run} if wrapped else run))
    assert marks(path) == [
        ("pass", None, "error"),
        ("Faithfulness", 0.75, "ok"),
        ("Toxicity", 0.75, "ok"),
        ("Tone [GEval]", None, "error"),
    ]
    [trace] = traces(read_sources([path])).values()
    assert (trace.id, trace.replies[0].words["Faithfulness"]) == ("test_peru", "Ok")


def test_a_log_is_traced_by_its_own_ids_and_its_text_stays_out_of_the_samples(tmp_path):
    scores = {"Secret?": {"qa": Score(value="I", explanation="Secretly wrong")}}
    paths = [inspect_log(tmp_path / f"{name}.json", scores, f"mock/{name}") for name in "ab"]
    samples, *_ = pick_pair(read_parts(paths), "mock/a", "mock/b")
    assert set(samples["item"]) == {"1"}
    assert "Secret" not in samples.write_csv()
    trace = traces(read_sources(paths))["1"]
    assert (trace.id, trace.question, trace.expected) == ("1", "Secret?", "Lima")
    assert [(reply.text, reply.words) for reply in trace.replies] == [
        (f"mock/{name} says so", {"qa": "Secretly wrong"}) for name in "ab"
    ]


@pytest.mark.parametrize("text", ["Capital of Peru", "秘鲁的首都", "Столица Перу", "2+2", "Why?"])
def test_a_question_used_as_an_item_is_hidden_and_can_be_traced(file, text):
    path = file("r.csv", f"item,arm,correct\n{text},a,1\n {text},b,0\nq-1,a,1\nFrage 2,a,1")
    hidden, same, *names = read_many([path])["item"]
    assert (hidden, names) == (same, ["q-1", "Frage 2"])
    assert text not in hidden
    assert traces(read_sources([path]))[hidden].question == text


@pytest.mark.parametrize(
    "content",
    [
        "item,arm,correct\n1,a,1\n2,a,1\n1,b,0\n2,b,",
        "question_id,model,score\n1,a,1\n2,a,1\n1,b,0\n2,b,",
        "id,note,a,b\n1,easy,pass,0\n2,hard,pass,",
    ],
)
def test_long_and_wide_tables_with_no_run_are_one_run(file, content):
    assert read_many([file("r.csv", content)]).select("item", "arm", "run", "score").rows() == [
        ("1", "a", 0, 1),
        ("2", "a", 0, 1),
        ("1", "b", 0, 0),
        ("2", "b", 0, None),
    ]


@pytest.mark.parametrize("content", ["item,arm,score\n1,a,1\n1,b,10", "id,a,b\n\n1,1,10"])
def test_a_score_outside_its_scale_is_refused_by_the_option(file, content):
    path = file("r.csv", content)
    assert read_many([path], scale=(1, 10))["score"].to_list() == [0, 1]
    for scale in (None, (1, 5)):
        with pytest.raises(NerfwatchError, match=r"line 3.*--scale"):
            read_many([path], scale=scale)


def test_a_pass_mark_that_the_score_does_not_give_is_a_metric_of_its_own():
    samples = tidy({"item": [1], "arm": ["a"], "correct": [True], "score": [0.7]})
    assert samples.select("metric", "score").rows() == [("score", 0.7), ("correct", 1)]
    assert tidy(samples).equals(samples)


def test_a_reply_to_a_question_with_no_key_is_not_a_failed_call():
    rows = {"item": [1, 1, 2, 2], "arm": list("abab"), "answer": ["x", None, "y", "z"]}
    samples = tidy(rows | {"correct": [None, None, True, None]})
    assert samples["outcome"].to_list() == ["ok", "error", "ok", "error"]


SEVERAL = {
    "item": [1, 1, 1, 1, 2, 3, 3],
    "arm": ["a"] * 7,
    "metric": ["x", "y", "x", "y", None, "x", "y"],
    "score": [1, 0.5, 1, 1, None, 1, None],
}


def test_a_samples_metrics_fold_into_one_row():
    folded = one_row_a_sample(tidy(SEVERAL))
    assert folded.select("score", "correct", "outcome").rows() == [
        (0.75, False, "ok"),
        (1, True, "ok"),
        (None, None, "error"),
        (None, None, "error"),
    ]


@pytest.mark.parametrize("name", ["r.csv", "r.parquet", "r.eval"])
def test_exports_keep_scores_metrics_and_provenance(tmp_path, name):
    samples = tidy(SEVERAL).with_columns(simulated=True, logprobs=pl.lit('{"a": -1}'))
    order = ("item", "metric", "score")
    assert read_many(export(samples, tmp_path / name)).sort(order).equals(samples.sort(order))


def test_simulated_is_recorded_and_not_guessed_from_a_name(tmp_path):
    assert read_many(export(simulated_watch(), tmp_path / "r.csv"))["simulated"].any()
    assert not tidy({"item": [1], "arm": ["simulated-user"], "correct": [1]})["simulated"].any()
