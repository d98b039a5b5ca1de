import random
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from harness import BAD, GOOD, OTHER, TERMS, records, write_questions
from mock_server import Answer, right, wrong

import nerfwatch
from nerfwatch.testing import assert_no_regression

STORED = f"{TERMS} --stored baseline.jsonl"


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def models_asked(server, since=0):
    return [asked.model for asked in server.asked[since:]]


def test_a_clear_regression_stops_early_and_reproduces(cli, server):
    result = cli(f"compare {GOOD} {BAD} {TERMS} --json")
    assert (result.code, result.json["stopped"]) == (1, "regression")
    assert result.json["calls"] == len(server.asked) - result.json["diagnosis_calls"] <= 45
    assert result.json["diagnosis_calls"] <= 20
    assert cli("reproduce").code == 0


def test_wrong_answers_that_arrive_first_do_not_stop_the_run(cli, server):
    def script(asked):
        misses = asked.question % 2 == (asked.model == "good")
        slow = asked.question % 2 == 1
        return (wrong if misses else right)(asked, delay=0.5 * slow)

    server.script = script
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --concurrency 120 --max-rounds 1 --json").json
    assert (result["stopped"], result["drop"]["estimate"]) == (None, 0)


def test_a_candidate_shown_to_be_within_the_margin_passes_early(cli, server):
    write_questions(400)
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --max-drop 10 --json")
    assert (result.code, result.json["stopped"]) == (0, "within-margin")
    assert len(server.asked) < 400


def test_a_decided_candidate_is_dropped_while_the_others_go_on(cli, server):
    result = cli(f"compare {GOOD} {OTHER} {BAD} {TERMS} --json")
    verdicts = [each["verdict"] for each in result.json["comparisons"]]
    assert (result.code, verdicts) == (1, ["not-detected", "regression"])
    assert result.json["level"] == pytest.approx(0.975)
    assert models_asked(server).count("other") == 80 > 35 > models_asked(server).count("bad")


def test_repeats_and_clusters_are_asked_together_and_counted_as_units(cli, server):
    rows = "".join(f"What is {i} + {i}?,{2 * i},doc{i // 4}\n" for i in range(32))
    write("questions.csv", f"question,answer,cluster\n{rows}")
    result = cli(
        f"compare {GOOD} {OTHER} {TERMS} --repeats 2 --max-rounds 1 --concurrency 1 --json"
    ).json
    assert (result["calls"], result["questions"], result["clusters"]) == (192, 32, 8)
    assert len({asked.question // 4 for asked in server.asked[:24]}) == 1


def test_arms_may_differ_by_system_prompt_effort_and_endpoint(cli, server):
    write("system.txt", "Be brief.")
    write_questions(1)
    sides = f"--candidate-system system.txt --candidate-url {server.url}/new"
    cli(f"compare openai/gpt-5 openai/gpt-5 {TERMS} {sides} --effort high --candidate-effort low")
    sent = {(a.path, "Be brief" in a.prompt, a.body["reasoning"]["effort"]) for a in server.asked}
    assert sent == {("/v1/responses", False, "high"), ("/new/responses", True, "low")}


def test_an_effort_that_the_model_would_not_get_is_refused(cli, server):
    assert cli(f"compare openai/gpt-4o {GOOD} {TERMS} --baseline-effort low").refused("effort")
    assert cli(f"compare openai/gpt-5 {GOOD} {TERMS} --baseline-effort max").refused("effort")


def test_a_chat_question_is_sent_as_its_messages(cli, server):
    turns = [("system", "Add."), ("user", "1 + 1?"), ("assistant", "2"), ("user", "What is 4 + 4?")]
    chat = [{"role": role, "content": content} for role, content in turns]
    pl.DataFrame({"input": [chat], "ideal": ["8"]}).write_ndjson("chat.jsonl")
    cli(f"compare {GOOD} {OTHER} {TERMS} --questions chat.jsonl --grader contains")
    assert server.asked[0].body["messages"] == chat


def test_a_pass_against_a_stored_baseline_pays_only_for_the_candidate(cli, server):
    assert cli(f"baseline {GOOD} {STORED}").code == 0
    stored = Path("baseline.jsonl")
    stored.write_bytes(stored.read_bytes().replace(b"\n", b"\r\n"))
    result = cli(f"compare {GOOD} {OTHER} {STORED} --seed 3 --json")
    assert (result.code, result.json["calls"]) == (0, 40)
    assert models_asked(server, 80) == ["other"] * 40
    assert result.json["spend"] == pytest.approx(server.billed(1, 2) / 3)
    assert "0 days old" in result.json["notes"][0]
    stored.unlink()
    assert cli("reproduce").code == 0


def test_a_suspected_regression_is_confirmed_on_fresh_samples(cli, server):
    cli(f"baseline {GOOD} {STORED}")
    result = cli(f"compare {GOOD} {BAD} {STORED}")
    assert result.code == 1
    assert "fresh baseline samples" in result.out
    assert "good" in models_asked(server, 80)
    assert len(server.asked) - 80 < 80


def test_a_metric_that_collapses_beside_a_steady_one_is_confirmed_too(cli, server):
    write("marks.py", "def mark(reply, _): return {'any': True, 'polite': 'please' in reply.text}")
    terms = STORED.replace("--grader number", "--grader python/marks.py:mark")
    server.script = lambda asked: Answer("Yes, please." if asked.model == "good" else "Yes.")
    cli(f"baseline {GOOD} {terms}")
    result = cli(f"compare {GOOD} {OTHER} {terms} --json")
    assert (result.code, result.json["metric"]) == (1, "polite")


def test_stored_timings_do_not_pass_a_latency_limit(cli, server):
    write_questions(12)
    server.script = lambda asked: right(asked, delay=0.6)  # Well over a busy machine's pauses.
    cli(f"baseline {GOOD} {STORED}")
    server.script = lambda asked: right(asked, delay=0.6 * (asked.model == "other"))
    result = cli(f"compare {GOOD} {OTHER} {STORED} --max-latency-increase 50 --json")
    assert result.json["verdict"] == "latency-regression"


def test_a_baseline_that_fell_since_it_was_stored_is_named_and_never_passes(cli, server):
    cli(f"baseline {GOOD} {STORED}")
    server.script = lambda asked: (wrong if asked.question % 2 else right)(asked)
    result = cli(f"compare {GOOD} {OTHER} {STORED}")
    assert result.code == 3
    assert "the baseline itself fell, from 100%" in " ".join(result.out.split())
    assert len(server.asked) - 80 < 120


def test_a_suspicion_that_cannot_be_confirmed_is_inconclusive(cli, server, no_waiting):
    cli(f"baseline {GOOD} {STORED}")
    server.script = lambda asked: Answer(status=503) if asked.model == "good" else wrong(asked)
    assert cli(f"compare {GOOD} {BAD} {STORED}").code == 3


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ("--grader contains", "questions or graders"),
        ("--questions fewer.csv", "questions or graders"),
        ("--baseline-prompt prompt.txt", "prompt"),
        ("--temperature 0.5", "settings"),
        ("--repeats 2", "repeats"),
    ],
)
def test_a_stored_baseline_is_refused_once_anything_about_it_changed(cli, server, change, word):
    write_questions(4)
    cli(f"baseline {GOOD} {STORED}")
    write_questions(3, "fewer.csv")
    write("prompt.txt", "Please: {{question}}")
    assert cli(f"compare {GOOD} {OTHER} {STORED} {change}").refused(word, "nerfwatch baseline")
    assert len(server.asked) == 8


def test_a_cap_reached_before_an_arm_answered_is_inconclusive(cli, server, no_waiting):
    write_questions(1)
    server.script = lambda asked: right(asked, cut=True)
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --max-spend 0.0019 --concurrency 1 --json")
    assert result.code == 3, result.err
    assert result.json["why_inconclusive"] == "capped"


PROGRAM = """
import re, sys
from factor import FACTOR

def answer(question):
    print("noise on standard output")
    return f"ANSWER: {FACTOR * int(re.search('[0-9]+', question)[0])}"

if __name__ == "__main__":
    print(answer(sys.stdin.read()))
    print("nerfwatch-usage 7 3", file=sys.stderr)
"""


@pytest.fixture
def programs(cli):
    for folder, factor in (("old", 2), ("new", 3)):
        write(f"{folder}/rag.py", PROGRAM)
        write(f"{folder}/factor.py", f"FACTOR = {factor}")


@pytest.mark.parametrize(
    "arm", ["python/{}/rag.py:answer", f"'command/{sys.executable} {{}}/rag.py'"]
)
def test_two_versions_of_the_users_program_are_compared(cli, programs, arm):
    write_questions(8)
    versions = f"{arm.format('old')} {arm.format('new')}"
    result = cli(f"compare {versions} {TERMS} --max-rounds 1 --json")
    assert (result.json["verdict"], result.json["candidate_arm"]["passed"]) == ("regression", 0)
    assert {s.get("output_tokens") for s in records()} == {3 if "command" in arm else None}


def test_samples_from_before_an_edit_to_the_program_are_never_reused(cli, programs):
    write_questions(8)
    arm, options = "python/old/rag.py:answer", f"{STORED} --baseline-source old --max-drop 60"
    cli(f"baseline {arm} {options}")
    assert cli(f"compare {arm} {arm} {options}").code == 0
    write("old/factor.py", "FACTOR = 2  # Edited.")
    assert cli(f"compare {arm} {arm} {options}").refused("settings")


@pytest.mark.parametrize("body", ["raise KeyError(question)", "os._exit(1)", "time.sleep(60)"])
def test_a_program_that_crashes_or_hangs_is_an_error_and_leaves_no_process(cli, no_waiting, body):
    write_questions(1)
    write("rag.py", f"import os, time\ndef answer(question):\n    {body}\n")
    arm, before = "python/rag.py:answer", psutil.Process().children()
    result = cli(f"compare {arm} {arm} {TERMS} --timeout 0.4")
    assert result.code == 3
    assert {sample["outcome"] for sample in records()} == {"error"}
    assert "What is" not in result.err
    assert psutil.Process().children() == before


def test_a_program_that_cannot_be_loaded_is_refused(cli, programs):
    assert cli(f"compare python/old/rag.py:nope python/x.py:f {TERMS}").refused("nope")


def test_a_better_grader_grades_stored_replies_for_free(cli, server):
    server.script = lambda a: Answer(f"{2 * a.question}{'' if a.model == 'good' else ' in all'}")
    assert cli(f"compare {GOOD} {OTHER} {TERMS} --grader exact --rule fixed").code == 1
    assert cli("regrade --questions questions.csv --grader number --reason ''").refused("reason")
    result = cli("regrade --questions questions.csv --grader number --reason 'Too strict.'")
    assert result.out.startswith("No detectable regression")
    assert "40 changed. Reason: Too strict." in result.out
    assert len(server.asked) == 120
    assert nerfwatch.read_samples(".")["correct"].all()
    assert cli("reproduce").code == 0


def test_an_export_gives_the_same_verdict(cli, server):
    draw = random.Random(1)
    server.script = lambda asked: (right if draw.random() < 0.8 else wrong)(asked)
    write_questions(20)
    live = cli(f"compare {GOOD} {OTHER} {TERMS} --max-rounds 3 --json").json
    assert live["rounds"] > 1
    for name in ("samples.csv", "samples.parquet"):
        assert cli(f"export {name}").code == 0
        again = cli(f"compare {GOOD} {OTHER} --from {name} --json").json
        assert (again["drop"], again["fingerprint"]) == (live["drop"], live["fingerprint"])


def test_the_assertion_fails_with_the_verdict(cli, server):
    terms = {"questions": "questions.csv", "grader": "number", "price": (1, 2), "max_spend": 1}
    assert_no_regression(GOOD, OTHER, **terms)
    with pytest.raises(AssertionError, match=r"^Regression"):
        assert_no_regression(GOOD, BAD, **terms)
