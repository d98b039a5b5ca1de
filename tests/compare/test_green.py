"""Green means that it looked and found nothing: through the real command, on a mock server."""

import random
from collections import Counter
from pathlib import Path

import pytest
from compare.suites import calls_to
from harness import GOOD, OTHER, TERMS, records, write_questions
from mock_server import Answer, right, wrong

COMPARE = f"compare {GOOD} {OTHER} {TERMS}"
STORED = "--stored baseline.jsonl"


def said(result):
    return " ".join(result.out.split())


def misses(candidate=(), baseline=()):
    return lambda a: (
        wrong if a.question in (baseline if a.model == "good" else candidate) else right
    )(a)


def test_a_ten_point_drop_is_caught_in_further_rounds_and_its_questions_are_named(cli, server):
    server.script = misses(candidate={1, 2, 3, 4})
    result = cli(f"{COMPARE} --json").json
    assert (result["verdict"], result["claim"], result["rounds"]) == ("regression", "suite", 3)
    assert result["broken"] == ["q1", "q2", "q3", "q4"]
    assert result["calls"] + result["diagnosis_calls"] == len(server.asked)
    assert "bit for bit" in cli("reproduce").out
    cli("export samples.csv")
    again = cli(f"compare {GOOD} {OTHER} --from samples.csv --json").json
    assert (again["drop"], again["calls"]) == (result["drop"], result["calls"])


def test_only_the_first_pass_must_fit_the_cap_and_a_higher_cap_resumes(cli, server):
    write_questions(20)
    server.script = lambda asked: right(asked, output_tokens=100)
    estimate = cli(f"estimate {GOOD} {OTHER} {TERMS} --json").json
    assert (estimate["calls"], estimate["all_rounds"]["calls"]) == (60, 500)
    capped = cli(f"{COMPARE} --max-spend 0.018 --json").json
    assert (capped["why_inconclusive"], capped["calls"] > 60) == ("capped", True)
    result = cli(f"{COMPARE} --json").json
    assert (result["verdict"], result["claim"]) == ("not-detected", "suite")
    assert result["calls"] == len(server.asked)


def test_long_wrong_replies_that_are_retried_away_never_pass(cli, server, no_waiting):
    draw = random.Random(0)
    server.script = lambda a: (
        Answer(status=504) if a.model == "other" and draw.random() < 0.4 else right(a)
    )
    result = cli(COMPARE)
    assert result.code in (1, 3)
    assert "answered only on a retry" in said(result)


def test_prompts_that_are_too_long_for_the_candidate_are_lost_questions(cli, server):
    too_long = Answer("Too long.", status=400, error_code="context_length_exceeded")
    server.script = lambda a: too_long if a.model == "other" and a.question < 8 else right(a)
    result = cli(COMPARE)
    assert result.code == 1
    assert "lost questions" in said(result) and "7 questions broke" in said(result)


def test_a_suite_that_nothing_passes_stops_early_with_a_reply_to_look_at(cli, server):
    server.script = lambda asked: Answer("I would rather not guess.")
    result = cli(COMPARE)
    assert (result.code, len(server.asked) < 100) == (3, True)
    assert "next to nothing" in said(result) and "could not be parsed" in said(result)
    assert cli("report --private").code == 0
    assert any("rather not guess" in page.read_text("utf-8") for page in Path().rglob("*.html"))


def test_a_collapsed_family_fails_a_level_total_and_flaky_questions_are_told_apart(cli, server):
    rows = [f"q{i},What is {i} + {i}?,{2 * i},{'refunds' if i < 8 else 'rest'}" for i in range(40)]
    Path("questions.csv").write_text("\n".join(["id,question,answer,family", *rows]), "utf-8")
    seen, script = Counter(), misses(candidate=range(8), baseline=range(8, 17))

    def flaky(asked):
        seen[asked.model, asked.question] += 1
        is_once = (asked.model, asked.question) == ("other", 30) and seen["other", 30] == 1
        return wrong(asked) if is_once else script(asked)

    server.script = flaky
    result = cli(f"{COMPARE} --max-drop 30")
    assert result.out.startswith("Regression: refunds fell from 100% to 0%.")
    (stored,) = records("verdict")[0]["results"]
    assert (stored["drop"]["estimate"], stored["calls"]) == (0, 120)
    assert (stored["broken"], stored["flaky"]) == ([f"q{i}" for i in range(8)], ["q30"])


def test_a_stored_baseline_that_is_worse_than_todays_cannot_hide_a_drop(cli, server):
    server.script = misses(baseline=range(9))
    cli(f"baseline {GOOD} {TERMS} {STORED}")
    server.script = misses(candidate=range(9))
    assert cli(f"{COMPARE} {STORED}").code == 1
    assert cli("reproduce").code == 0


def test_a_stored_baseline_that_still_holds_costs_a_few_fresh_samples(cli, server):
    server.script = misses(range(4), range(4))
    cli(f"baseline {GOOD} {TERMS} {STORED}")
    result = cli(f"{COMPARE} {STORED} --json")
    assert (result.code, result.json["calls"], len(server.asked)) == (0, 43, 123)


def test_cached_replies_are_not_further_evidence(cli, server):
    write_questions(20)
    server.script = lambda a: right(a, patch={"id": f"{a.model}-{a.question}"})
    result = cli(f"{COMPARE} --json").json
    assert (result["why_inconclusive"], result["calls"]) == ("cached-replies", 60)


def test_two_arms_that_are_alike_are_called_an_a_a_run(cli, server):
    write_questions(2)
    assert "This is an A/A run" in said(cli(f"compare {GOOD} {GOOD} {TERMS}"))
    assert "A/A" not in said(cli(COMPARE))


def test_a_program_that_raises_on_a_few_questions_is_a_regression(cli):
    write_questions(200)
    body = "def answer(q):\n    n = int(q.split()[2])\n    assert n % {}\n    return str(2 * n)"
    for name, every in (("old", 999), ("new", 25)):
        Path(f"{name}.py").write_text(body.format(every), "utf-8")
    result = cli(f"compare python/old.py:answer python/new.py:answer {TERMS} --max-drop 3 --json")
    assert (result.code, result.json["drop_made_of"]) == (1, "error")
    assert len(result.json["broken"]) == 8


@pytest.mark.parametrize("lost", [(), range(30)])
def test_a_comparison_that_one_pass_decides_is_analysed_once(cli, server, lost):
    write_questions(10)
    server.script = misses(candidate=lost)
    for command in (f"{COMPARE} --max-drop 50 --junit junit.xml", "report", "reproduce"):
        with calls_to("analyse", "describe") as calls:
            assert cli(command).code in (0, 1)
        assert calls == {"analyse": 1, "describe": 1}


GRADER = """
def grade(reply, question):
    return {"right": True} | ({"tone": True} if question.id == "q7" else {})
"""


@pytest.mark.parametrize("name", ["rihgt", "accuracy"])
def test_a_metric_that_a_python_grader_lacks_stops_at_the_first_reply(cli, server, name):
    Path("marks.py").write_text(GRADER, "utf-8")
    result = cli(f"{COMPARE} --grader python/marks.py:grade --metric {name} --concurrency 1")
    assert (result.code, len(server.asked)) == (2, 1)
    assert f'There is no metric "{name}". Give --metric one of "right".' in result.err


def test_a_metric_that_a_python_grader_gives_on_few_questions_can_be_chosen(cli, server):
    write_questions(8)
    Path("marks.py").write_text(GRADER, "utf-8")
    result = cli(f"{COMPARE} --grader python/marks.py:grade --metric tone --json")
    assert (result.json["metric"], result.json["questions"]) == ("tone", 1)


def test_options_for_result_files_are_refused_before_any_call(cli, server):
    assert cli(f"{COMPARE} --metric tone").refused("--metric")
    assert cli(f"{COMPARE} --scale 1,10").refused("--scale")
    assert cli(f"{COMPARE} --max-rounds 0").refused("--max-rounds")
    assert not server.asked
