import random
import re
import time
from pathlib import Path

import pytest
from harness import BAD, GOOD, KEY, OTHER, PROTOCOLS, TERMS, records, spawn, write_questions
from mock_server import Answer, right

LONG = "--questions questions.csv --grader number --max-tokens 4000 --price 1,10 --price 1,10"


@pytest.mark.parametrize("model", [GOOD, PROTOCOLS[2]])
@pytest.mark.parametrize("seed", range(3))
def test_the_cap_holds_under_concurrency_and_retries(cli, server, no_waiting, model, seed):
    draw = random.Random(seed)

    def script(asked):
        luck = draw.random()
        if luck < 0.3:
            return Answer(status=draw.choice([429, 500, 529]))
        tokens = draw.choice([4000, draw.randrange(4000)])
        return right(asked, output_tokens=tokens, delay=luck / 50, cut=luck > 0.9)

    server.script = script
    result = cli(f"compare {model} {model} {LONG} --max-spend 0.5 --concurrency 32 --json")
    assert (result.code, result.json["verdict"]) == (3, "inconclusive")
    assert 0.3 < server.billed(1, 10) <= result.json["spend"] + 1e-9 <= 0.5
    assert {asked.body["max_tokens"] for asked in server.asked} == {4000}


def test_calls_wait_for_room_and_concurrency_is_bounded(cli, server):
    server.script = lambda asked: right(asked, delay=0.05)
    write_questions(10)
    cli(f"compare {GOOD} {OTHER} {LONG} --max-spend 0.14 --max-rounds 1")
    assert (len(records()), server.most_in_flight) == (30, 3)
    cli(f"compare {GOOD} {OTHER} {LONG} --max-spend 5 --concurrency 5 --max-rounds 1")
    assert server.most_in_flight == 5


def test_a_server_that_ignores_the_token_limit_is_found_out_before_it_can_pass_the_cap(cli, server):
    server.script = lambda asked: right(asked, output_tokens=5000, delay=0.02)
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --max-spend 0.05 --json")
    assert result.code == 3 and "protect the spend cap" in result.out
    assert result.json["spend"] == pytest.approx(server.billed(1, 2))
    assert server.billed(1, 2) <= 0.05


def test_a_host_that_bills_over_its_price_cannot_pass_the_cap(cli, server):
    """Its first replies are short, so no bill is past its reserve until the cap is nearly spent."""
    bills = []

    def script(asked):
        tokens = 10 if asked.number < 8 else 4000
        bills.append(4 * (20 + tokens * 10) / 1e6)
        usage = {"prompt_tokens": 20, "completion_tokens": tokens}
        usage["cost_in_usd_ticks"] = bills[-1] * 1e10
        return right(asked, delay=0.02, patch={"usage": usage})

    server.script = script
    result = cli(f"compare {GOOD} {OTHER} {LONG} --max-spend 0.5 --json")
    assert 0.3 < sum(bills) == pytest.approx(result.json["spend"])
    assert sum(bills) <= 0.5


def test_a_gateway_that_adds_to_each_question_cannot_pass_the_cap(cli, server):
    def script(asked):
        tokens = 10 if asked.number < 4 else 4000
        return right(asked, input_tokens=30_000, output_tokens=tokens, delay=0.02)

    server.script = script
    assert cli(f"compare {GOOD} {OTHER} {LONG} --max-spend 0.5").code == 3
    assert 0.3 < server.billed(1, 10) <= 0.5


def test_calls_that_a_kill_cut_off_count_at_what_a_gateway_turns_out_to_bill(cli, server):
    server.script = lambda asked: right(asked, input_tokens=20_000, delay=0.3 * (asked.number < 8))
    command = f"compare {GOOD} {OTHER} {TERMS} --rule fixed --max-spend"
    with spawn(f"{command} 0.5") as process:
        while len(server.asked) < 8 and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    stopped = [cli(f"{command} 0.5") for _ in range(3)][-1]
    assert 0.3 < 0.02 * len(server.asked) <= 0.5
    advised = re.findall(r"--max-spend ([\d.]+) should", " ".join(stopped.out.split()))
    assert cli(f"{command} {advised[-1]}").code == 0


def test_under_a_roomy_cap_the_first_calls_do_not_wait_for_a_bill(cli, server):
    write_questions(3)
    server.script = lambda asked: right(asked, delay=0.3 if asked.number < 8 else 0)
    cli(f"compare {GOOD} {OTHER} {TERMS} --rule fixed")
    assert server.most_in_flight == 8


def test_groks_reasoning_is_reserved_for_up_to_its_context(cli, server, monkeypatch):
    monkeypatch.setenv("XAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("XAI_API_KEY", KEY)
    server.script = lambda asked: right(asked, output_tokens=200_000, delay=0.02)
    terms = "--questions questions.csv --grader number --max-tokens 100 --json --max-spend"
    assert cli(f"compare grok/grok-4 grok/grok-4 {terms} 1").refused("$3.84", "--max-spend")
    result = cli(f"compare grok/grok-4 grok/grok-4 {terms} 10")
    assert 5 < server.billed(3, 15) <= 10
    assert "--max-tokens" not in result.err


def test_a_free_run_names_no_cost_or_cap(cli, server):
    write_questions(4)
    free = "--questions questions.csv --grader number --price 0,0 --rule fixed"
    assert cli(f"compare {GOOD} {OTHER} {free}").err == "Making 12 calls, at no cost.\n"


def test_a_cap_that_will_not_fit_is_refused_with_one_that_would(cli, server):
    result = cli(f"compare {GOOD} {OTHER} {LONG} --max-spend 0.05")
    assert result.refused("--max-spend")
    assert not server.asked
    assert not records("run")
    enough = re.search(r"--max-spend ([\d.]+)", result.err)[1]
    assert cli(f"compare {GOOD} {OTHER} {LONG} --max-spend {enough}").code == 0


def test_the_cap_covers_a_comparison_across_resumes(cli, server):
    server.script = lambda asked: right(asked, output_tokens=1000)
    command = f"compare {GOOD} {OTHER} {LONG} --json --max-spend"
    assert cli(f"{command} 0.4").code == 3
    again = cli(f"{command} 0.4")
    assert again.code == 3
    assert "should be enough" in again.err
    assert server.billed(1, 10) <= 0.4
    result = cli(f"{command} 3")
    assert (result.code, len(server.asked)) == (0, 120)
    assert result.json["spend"] == pytest.approx(server.billed(1, 10))


def test_an_unknown_price_is_an_error_that_names_the_option(cli, server):
    result = cli(f"compare {GOOD} {BAD} --questions questions.csv --grader number")
    assert result.refused("--price", GOOD)
    assert not server.asked


def test_an_estimate_calls_no_model_and_learns_lengths_from_the_ledger(cli, server):
    first = cli(f"estimate {GOOD} {OTHER} {LONG} --json").json
    assert [arm["calls"] for arm in first["arms"]] == [80, 40]
    assert first["ceiling"]["dollars"] > 120 * 4000 * 10e-6 > first["expected"]["dollars"]
    assert not server.asked
    spend = cli(f"compare {GOOD} {OTHER} {LONG} --json").json["spend"]
    second = cli(f"estimate {GOOD} {OTHER} {LONG} --json").json
    assert second["expected"]["dollars"] == pytest.approx(spend, rel=0.2)


def test_a_judge_grades_a_rubric_and_is_paid_from_the_cap(cli, server):
    def script(asked):
        if asked.model != "judge":
            return Answer("Rude." if asked.model == "bad" else "Kindly put.")
        return Answer(f"VERDICT: {'PASS' if 'Kindly' in asked.prompt else 'FAIL'}")

    server.script = script
    rows = "".join(f"Greet guest {i}.,Is polite\n" for i in range(12))
    Path("questions.csv").write_text(f"question,answer\n{rows}", encoding="utf-8")
    command = f"compare {GOOD} {BAD} {TERMS} --grader rubric --rule fixed --json"
    assert cli(command).refused("--judge")
    result = cli(f"{command} --judge openai-api/mock/judge").json
    assert (result["verdict"], len(server.asked)) == ("regression", 72)
    assert result["spend"] == pytest.approx(server.billed(1, 2))


@pytest.mark.parametrize(
    ("limit", "slow"),
    [("--max-cost 0.0001", {"output_tokens": 90}), ("--max-latency 0.9", {"delay": 1})],
)
def test_a_sample_over_a_limit_on_cost_or_latency_fails(cli, server, limit, slow):
    write_questions(2)
    server.script = lambda asked: right(asked, **(slow if asked.model == "other" else {}))
    cli(f"compare {GOOD} {OTHER} {TERMS} {limit}")
    assert {(s["arm"], s["outcome"]) for s in records()} == {(GOOD, "ok"), (OTHER, "over-limit")}


def test_a_guess_is_a_range_that_the_first_samples_mend(cli, server):
    server.script = lambda asked: right(asked, output_tokens=3000)
    said = cli(f"compare {GOOD} {OTHER} {LONG} --rule fixed --max-spend 9").err
    low, high = map(float, re.search(r"between \$(\S+) and \$(\S+) \(a guess", said).groups())
    (mended,) = re.findall(r"first \d+ replies.* roughly \$(\d+\.\d+)", said)
    assert low < server.billed(1, 10) == pytest.approx(float(mended), abs=0.01)
    assert server.billed(1, 10) < high


def test_a_cap_that_narrows_the_run_says_so_and_names_one_that_would_not(cli, server):
    server.script = lambda asked: right(asked, delay=0.05)
    write_questions(4)
    command = f"compare {GOOD} {OTHER} {LONG} --rule fixed --max-spend"
    advice = re.search(r"3 calls at a time, not 8.*--max-spend (\S+)", cli(f"{command} 0.14").err)
    assert "at a time" not in cli(f"{command} {advice[1]}").err
    assert server.most_in_flight == 8


def test_a_cap_used_up_by_calls_that_were_cut_off_says_so_and_names_one_that_would_do(
    cli, server, no_waiting
):
    write_questions(4)
    server.script = lambda asked: right(asked, cut=True)
    command = f"compare {GOOD} {OTHER} {LONG} --rule fixed --max-spend"
    cli(f"{command} 0.14")
    server.script = right
    said = cli(f"{command} 0.14").err
    assert "cut off before their bill came" in said
    cli(f"{command} {re.search(r'--max-spend ([0-9.]+) should be', said)[1]}")
    assert sum(sample["outcome"] == "ok" for sample in records()) == 12
