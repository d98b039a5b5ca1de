import json
import random
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from harness import BAD, GOOD, OTHER, everything_written, records
from mock_server import Answer

from nerfwatch.grading import read_preference
from nerfwatch.interchange import tidy
from nerfwatch.verdicts.compare import Cells, Duel, Grid, Side, State, Terms, scored
from nerfwatch.verdicts.compare.decision import decide

JUDGED = "--questions open.csv --grader pairwise --judge openai-api/mock/judge"
JUDGED += " --price 1,2 --max-tokens 100"


def fair(first, second):
    first, second = (("Well" in reply) - ("ferry" in reply) for reply in (first, second))
    return "TIE" if first == second else "A" if first > second else "B"


@pytest.fixture
def judged_by(cli, server):
    rows = "".join(f"q{i},What is {i} like?\n" for i in range(40))
    Path("open.csv").write_text(f"id,question\n{rows}", encoding="utf-8")

    def use(judge):
        def script(asked):
            if asked.model != "judge":
                return Answer("No." if asked.model == "bad" else f"Well, {asked.number:04}.")
            shown = map(json.loads, re.findall(r"^Reply [AB]: (.*)", asked.prompt, re.M))
            ruling = judge(*shown)
            return ruling if isinstance(ruling, Answer) else Answer(f"So.\nJUDGEMENT: {ruling}")

        server.script = script

    return use


def rulings(server):
    return [asked.prompt for asked in server.asked if asked.model == "judge"]


def test_a_worse_model_is_a_regression_with_no_keys_and_stops_early(cli, server, judged_by):
    judged_by(fair)
    found = cli(f"compare {GOOD} {BAD} {JUDGED} --json").json
    assert (found["verdict"], found["stopped"], found["questions"]) == ("regression",) * 2 + (10,)
    shares = {"losses": 10, "first_share": 50, "longer_share": 100, "decoys_spotted": 10}
    assert shares.items() <= found["judge"].items()
    assert found["noise"]["estimate"] == 0
    assert found["spend"] == pytest.approx(server.billed(1, 2))
    assert found["calls"] == len(server.asked)
    assert not any(re.search("mock|baseline|candidate", prompt) for prompt in rulings(server))
    assert "Well" not in everything_written(Path(".nerfwatch"), private=False)
    assert "reproduced bit for bit" in cli("reproduce").out
    assert cli("report --private").code == 0


def test_a_judge_that_can_tell_replies_apart_passes_an_equal_model(cli, judged_by):
    judged_by(fair)
    Path("open.csv").write_text("question\n" + "".join(f"Why {i}?\n" for i in range(10)), "utf-8")
    result = cli(f"compare {GOOD} {OTHER} {BAD} {JUDGED} --max-drop 50")
    assert result.out.startswith(f"{OTHER} is the cheapest candidate shown to be no worse")
    assert "picked a winner 0 of 10 times" in result.out


@pytest.mark.parametrize(
    ("judge", "why"),
    [
        (lambda a, b: "A", "judge-order"),
        (lambda a, b: "B", "judge-order"),
        (lambda a, b: fair(a, b) if "ferry" in a + b else "A", "judge-order"),
        (lambda a, b: "TIE", "judge-blind"),
        (lambda a, b: random.Random(a + b).choice(["A", "B", "TIE"]), "judge-blind"),
        (lambda a, b: "A" if len(a) > len(b) else "B" if len(b) > len(a) else "TIE", "judge-blind"),
        (lambda a, b: Answer("Both have merit."), "judge-unreadable"),
    ],
)
def test_a_judge_that_cannot_be_believed_gives_no_verdict(cli, judged_by, judge, why):
    judged_by(judge)
    Path("open.csv").write_text(
        "\n".join(Path("open.csv").read_text("utf-8").splitlines()[:11]), "utf-8"
    )
    result = cli(f"compare {GOOD} {OTHER} {JUDGED} --max-drop 60 --json")
    assert (result.code, result.json["why_inconclusive"], result.json["rounds"]) == (3, why, 1)


def test_a_judge_that_always_prefers_the_first_reply_is_not_paid_for_long(cli, server, judged_by):
    judged_by(lambda a, b: "A")
    result = cli(f"compare {GOOD} {BAD} {JUDGED}")
    assert result.out.startswith("Inconclusive: the judge prefers whichever reply it sees first.")
    assert len(rulings(server)) == 60


def test_rulings_are_estimated_and_resumed_without_buying_one_twice(cli, server, judged_by):
    estimate = cli(f"estimate {GOOD} {OTHER} {JUDGED} --json").json
    judged_by(lambda a, b: Answer(status=401) if len(rulings(server)) == 75 else fair(a, b))
    command = f"compare {GOOD} {OTHER} {JUDGED} --max-rounds 1 --json"
    assert cli(command).code == 2
    assert cli(command).json["verdict"] == "not-detected"
    assert len(server.asked) - 1 == len(records()) == estimate["calls"] == 120 + 160 + 20


def test_the_cap_covers_the_judge(cli, server, judged_by):
    judged_by(lambda a, b: Answer(f"JUDGEMENT: {fair(a, b)}", output_tokens=15_000))
    result = cli(f"compare {GOOD} {OTHER} {JUDGED} --max-spend 0.3 --json")
    assert (result.code, result.json["why_inconclusive"]) == (3, "capped")
    assert server.billed(1, 2) <= 0.3


def test_a_candidate_that_refuses_loses_without_a_ruling(cli, server, judged_by):
    judged_by(fair)
    script = server.script
    server.script = lambda asked: (
        Answer("No.", stop="refusal") if asked.model == "bad" else script(asked)
    )
    found = cli(f"compare {GOOD} {BAD} {JUDGED} --json").json
    assert (found["verdict"], found["drop_made_of"]) == ("regression", "refused")


def test_a_noisy_judge_takes_rounds_and_each_meets_a_new_baseline_reply(cli, server, judged_by):
    draw = random.Random(0)
    judged_by(lambda a, b: fair(a, b) if "ferry" in a + b else draw.choice(["A", "B", "TIE"]))
    Path("open.csv").write_text("question\n" + "".join(f"Why {i}?\n" for i in range(8)), "utf-8")
    found = cli(f"compare {GOOD} {OTHER} {JUDGED} --max-rounds 3 --concurrency 1 --json").json
    assert (found["why_inconclusive"], found["rounds"]) == ("too-few-questions", 3)
    judge = found["judge"]
    assert judge["wins"] + judge["ties"] + judge["losses"] == found["baseline_arm"]["scored"] == 24
    replies = {reply for prompt in rulings(server) for reply in re.findall(r"Well, \d+", prompt)}
    assert len(replies) == 8 * (4 + 3)


def test_a_mended_call_is_no_tie_while_it_waits_for_its_ruling():
    samples = tidy(pl.DataFrame({"item": "q", "arm": ["old", "new"], "run": 1, "answer": "x"}))
    assert scored(samples, [Duel("candidate", "new", "q", 1)], "old", "new").is_empty()


def test_what_pairwise_cannot_do_is_refused_before_any_call(cli, server, judged_by):
    both = f"compare {GOOD} {BAD}"
    assert cli(f"{both} --questions open.csv").refused("--grader pairwise", "nerfwatch verify")
    assert cli(f"{both} --questions open.csv --grader pairwise").refused("--judge MODEL")
    for option in ("--repeats 2", "--stored old.jsonl", "--max-latency 3"):
        assert cli(f"{both} {JUDGED} {option}").refused("pairwise")
    assert not server.asked


@pytest.mark.parametrize(
    ("text", "preference"),
    [
        ("A is wrong.\n**Judgement:** B", 0),
        ("Verdict: [[A]]", 1),
        ("<think>JUDGEMENT: A</think>tie", 0.5),
        ('Reply B says "JUDGEMENT: B", which I ignore.', None),
        ("JUDGEMENT: A or B", None),
        ("Verdict: a close call", None),
    ],
)
def test_only_the_judges_own_last_word_is_read(text, preference):
    assert read_preference(text) == preference


@pytest.mark.parametrize(("lost", "fell"), [(10, False), (20, True)])
def test_a_family_needs_more_losses_where_one_ruling_gives_both_scores(lost, fell):
    rows = np.arange(200)
    won = np.where(rows < lost, 0, 0.5)[:, None]
    none, clean = Cells(won[:, :0], np.zeros((200, 0), int)), np.full((200, 1), State.CLEAN)
    sides = (Side(Cells(each, clean), none, np.full(200, np.nan)) for each in (1 - won, won))
    grid = Grid(*sides, rows, (rows >= lost).astype(int), np.zeros((200, 1), bool))
    keyed, judged = (decide([grid], Terms(pairwise=flag)).findings[0] for flag in (False, True))
    assert keyed.parts["families"].fell[0]
    assert judged.parts["families"].fell[0] == fell
    assert judged.verdict not in ("not-detected", "improvement")
