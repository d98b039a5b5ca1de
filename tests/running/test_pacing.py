import heapq
import math
import random
import time
from collections import Counter

import numpy as np
import pytest
from harness import GOOD, OTHER, TERMS, records, write_questions
from mock_server import Answer, right

from nerfwatch.sampling.pace import Pace

COMPARE = f"compare {GOOD} {OTHER} {TERMS} --rule fixed --json"


def simulated(sizes, refusal, draw):
    """The seconds and refusals of eight workers. `refusal(now, size)` gives a wait, or 0."""
    pace, ready, rest, flying = Pace(draw), sizes[:8], sizes[8:], []
    now = refused = 0
    while ready or flying:
        opens = max(now, pace.opens_at()) if ready else math.inf
        if flying and flying[0][0] <= opens:
            now, wait, size, left_at = heapq.heappop(flying)
            if wait:
                pace.refused(left_at, now, wait)
            ready += [size] if wait else [rest.pop()] if rest else []
        else:
            pace.leave(now := opens)
            refused += bool(wait := refusal(now, size := ready.pop(0)))
            heapq.heappush(flying, (now + (0.01 if wait else 1), wait, size, now))
    return now, refused


def limited(calls_a_minute, spread, draw):
    """The time that a run takes against what its limit allows, and the share that is refused."""
    sizes, used = [min(draw.lognormvariate(0, spread), 8) for _ in range(400)], 0

    def refusal(now, size):
        nonlocal used
        used = max(used, now * calls_a_minute / 60)
        short = used + size - calls_a_minute * (1 + now / 60)
        used += size if short <= 0 else 0
        return max(0, math.ceil(short * 60 / calls_a_minute))

    seconds, refused = simulated(sizes, refusal, draw)
    return seconds / (60 * (sum(sizes) / calls_a_minute - 1)), refused / (len(sizes) + refused)


@pytest.mark.parametrize("calls_a_minute", [8, 40, 100])
@pytest.mark.parametrize("spread", [0, 0.7])
def test_a_limit_is_used_nearly_in_full_with_few_refusals(calls_a_minute, spread):
    runs = [limited(calls_a_minute, spread, random.Random(seed)) for seed in range(100)]
    times, refused = zip(*runs, strict=True)
    assert np.mean(times) < 1.15
    assert np.mean(refused) < 0.1
    assert np.quantile(times, 0.9) < 1.3


def test_refusals_that_come_at_any_pace_do_not_slow_a_run_without_end():
    def seconds(draw):
        return simulated([1] * 1000, lambda now, size: draw.random() < 0.03, draw)[0]

    assert np.quantile([seconds(random.Random(seed)) for seed in range(100)], 0.95) < 500


def test_a_limit_on_tokens_slows_the_run_and_loses_no_sample(cli, server):
    server.limit(tokens=600, window=0.3)
    assert cli(COMPARE).code == 0
    assert Counter(sample["outcome"] for sample in records()) == {"ok": 120}
    assert server.refused < 30


def test_no_call_to_an_endpoint_leaves_before_its_retry_after(cli, server):
    write_questions(2)
    times = []

    def script(asked):
        times.append(time.monotonic())
        return right(asked) if asked.number else Answer(status=429, headers={"retry-after": "0.3"})

    server.script = script
    cli(f"{COMPARE} --concurrency 1")
    assert times[1] - times[0] >= 0.3


def test_a_wait_of_hours_stops_the_run_at_once(cli, server):
    server.script = lambda asked: Answer(status=429, headers={"retry-after": "7200"})
    result = cli(COMPARE)
    assert result.code == 3 and "wait of 120 minutes" in result.out
    assert len(server.asked) <= 8


def test_a_server_error_that_was_slow_in_coming_may_depend_on_the_reply(
    cli, server, no_waiting, monkeypatch
):
    monkeypatch.setattr("nerfwatch.sampling.line._ALWAYS_SLOW", 0.1)
    write_questions(1)
    server.script = lambda asked: right(asked) if asked.number else Answer(status=502, delay=0.1)
    cli(f"{COMPARE} --concurrency 1")
    assert records()[0]["failures"] == ["broken-reply"]


def test_a_server_that_answers_few_calls_at_a_time_is_sent_no_more(cli, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", "2")
    write_questions(3)
    server.script = lambda asked: right(asked, delay=0.02)
    cli(f"compare ollama/a ollama/b {TERMS} --rule fixed")
    assert (len(server.asked), server.most_in_flight) == (9, 2)
