import signal
import sys
import threading
from collections import Counter

import pytest
from harness import GOOD, OTHER, PROTOCOLS, TERMS, records, run_files, spawn
from mock_server import Answer, MockServer, right, wrong


def fixed_replies(asked, **more):
    return (wrong if asked.question % 7 == 0 else right)(asked, **more)


def start_and_signal(server, command, number, sign):
    """Signal the command as the server gets its `number`th request."""
    reached = threading.Event()

    def script(asked):
        if asked.number >= number:
            reached.set()
        return fixed_replies(asked, delay=0.3 if reached.is_set() else 0)

    server.script = script
    process = spawn(command)
    assert reached.wait(60)
    process.send_signal(sign)
    _, err = process.communicate()
    server.script = fixed_replies
    return process.returncode, err


@pytest.mark.parametrize("model", [GOOD, PROTOCOLS[2]])
def test_a_killed_run_resumes_without_buying_a_sample_twice(cli, server, model):
    command = f"compare {model} {OTHER} {TERMS} --json"
    start_and_signal(server, command, 50, getattr(signal, "SIGKILL", signal.SIGTERM))
    recorded, asked = len(records()), len(server.asked)
    result = cli(command)
    assert 40 <= recorded <= 50
    assert len(server.asked) - asked <= 120 - recorded
    assert (result.json["verdict"], result.json["calls"]) == ("not-detected", 120)
    assert set(Counter((s["arm"], s["item"], s["round"]) for s in records()).values()) == {1}
    assert result.json["spend"] >= server.billed(1, 2)
    assert cli("reproduce").code == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_sigterm_keeps_the_calls_in_flight(cli, server, sign):
    command = f"compare {GOOD} {OTHER} {TERMS}"
    code, err = start_and_signal(server, command, 30, sign)
    assert code == 130
    assert "Traceback" not in err
    assert len(records()) == len(server.asked) < 120
    assert cli(command).code == 0
    assert len(server.asked) == 120


def test_a_finished_comparison_is_never_reused(cli, server):
    for _ in range(2):
        assert cli(f"compare {GOOD} {OTHER} {TERMS}").code == 0
    assert (len(server.asked), len(run_files())) == (240, 2)


def test_an_outage_ends_inconclusive_and_resumes_when_it_is_over(cli, server, no_waiting):
    server.script = lambda asked: Answer(status=503) if asked.number >= 30 else right(asked)
    command = f"compare {GOOD} {OTHER} {TERMS} --json"
    result = cli(command)
    assert (result.code, result.json["verdict"]) == (3, "inconclusive")
    assert "in a row" in result.json["notes"][0]
    server.script = right
    assert cli(command).json["calls"] == 120
    assert sum(answer.status == 200 for answer in server.answers) == 120


def test_a_server_that_is_down_costs_nothing_and_its_retries_take_one_line(cli, server, no_waiting):
    (stopped := MockServer()).close()
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --base-url {stopped.url}/v1 --json")
    assert (result.code, result.json["spend"]) == (3, 0)
    assert result.err.count("Retrying") == 2 and "that it is running" in result.err


def test_a_request_that_is_always_refused_stops_with_the_servers_words(cli, server):
    server.script = lambda asked: Answer("max_tokens is too large", status=400)
    result = cli(f"compare {GOOD} {OTHER} {TERMS}")
    assert result.code == 2
    assert "max_tokens is too large" in result.err
    assert len(server.asked) < 40


def test_a_comparison_spoilt_by_scattered_errors_buys_only_those_again(cli, server, no_waiting):
    command = f"compare {GOOD} {OTHER} {TERMS} --json"
    server.script = lambda a: Answer(status=500) if a.question % 10 == 0 else right(a)
    assert cli(command).json["why_inconclusive"] == "failed-calls"
    server.script, before = right, len(server.asked)
    assert (cli(command).json["verdict"], len(server.asked) - before) == ("not-detected", 12)
    assert cli("reproduce").code == 0


def test_a_judges_reply_is_stored_and_never_bought_twice(cli, server):
    server.script = lambda asked: Answer("VERDICT: PASS" if asked.model == "judge" else "Kindly.")
    command = f"compare {GOOD} {OTHER} {TERMS} --grader rubric --judge openai-api/mock/judge"
    assert cli(command).code == 0
    bought = len(server.asked)
    # As if the run had been killed with every reply on disk and no sample written.
    (run,) = run_files()
    run.write_bytes(b"".join(run.read_bytes().splitlines(keepends=True)[:2]))
    (run.parent / "seals" / f"{run.stem}.sha256").unlink()
    assert cli(command).code == 0
    assert len(server.asked) == bought
