"""`validate`, `audit` and `preflight`."""

import json
from pathlib import Path

import pytest
from harness import BAD, GOOD, OTHER, TERMS, everything_written, write_questions
from mock_server import Answer, right, wrong
from watching import commit, edit, live_through, start, uneven


@pytest.fixture
def study(cli, server, monkeypatch):
    write_questions(15)
    return start(cli, monkeypatch)


def test_what_validation_missed_is_in_every_later_report(cli, server, study):
    assert "not been validated" in cli("status --json").json["validation"][0]
    found = cli(f"validate --sibling {BAD} --sibling {OTHER} --repeats 2 --json").json
    again, bad, other = found["checks"]
    assert (again["detected_by"], other["detected_by"]) == ([], [])
    assert bad["accuracy_change"]["estimate"] == -100
    assert {"accuracy", "the fingerprint"} == set(bad["detected_by"])
    assert len({asked.model for asked in server.asked[:12]}) == 3
    cli(f"validate --sibling {BAD} --repeats 2")
    cli("lock")
    cli("run")
    (blind_spot,) = cli("status --json").json["blind_spots"]
    assert f"could not detect a change to {OTHER}" in blind_spot
    assert blind_spot in Path("PREREGISTRATION.md").read_text("utf-8")
    assert cli("reproduce").out.count("bit for bit") == 3


def test_lower_effort_is_the_default_control_and_shows_in_tokens(cli, server, monkeypatch):
    write_questions(15)
    start(cli, monkeypatch, f"{TERMS} --effort high")
    lengths = {"high": 80, "low": 40}
    server.script = lambda a: right(a, output_tokens=lengths[a.body["reasoning_effort"]])
    result = cli("validate --repeats 2")
    assert "effort low was detected by reply length" in result.out
    assert "reply length −50%" in result.out
    assert "accuracy alone could not" in result.out


def test_a_validation_is_refused_or_stopped_by_its_cap_and_resumes(cli, server, study):
    assert cli("validate --max-spend 0.001").refused("--max-spend")
    server.script = lambda asked: right(asked, output_tokens=100, input_tokens=500)
    assert cli("validate --max-spend 0.04").code == 2
    assert 0 < server.billed(1, 2) <= 0.04
    assert (cli("validate").code, len(server.asked)) == (0, 15 * 2 * 4)


def test_an_audit_flags_questions_and_changes_nothing(cli, server, study):
    server.script = uneven()
    cli("lock")
    live_through(server, study, [server.script] * 12)
    before, calls = cli("status --json").json, len(server.asked)
    assert "q10" in cli("audit --json").json["suspect_keys"]
    assert len(server.asked) == calls

    server.script = lambda a: Answer(f"A quibble.\nANSWER: {'B' if a.question == 4 else 'A'}")
    found = cli(f"audit --judge {OTHER} --json").json
    assert (found["ambiguous"], found["conflict_of_interest"]) == (["q4"], False)
    assert "Conflict of interest" in cli(f"audit --judge {GOOD}-mini").out
    after = cli("status --json").json
    assert after | {"audit": []} == before
    assert "model-labelled" in after["audit"][1]
    assert "flagged questions the verdict is not-detected" in after["audit"][-1]
    assert "quibble" in everything_written()
    assert "quibble" not in everything_written(private=False)


def test_an_audits_judge_is_shown_the_checks_of_a_question_that_has_no_other_key(
    cli, server, monkeypatch
):
    checks = [{"grader": "contains", "target": word} for word in ("tracking", "sorry")]
    Path("q.jsonl").write_text(json.dumps({"question": "My parcel?", "checks": checks}), "utf-8")
    start(cli, monkeypatch, "--questions q.jsonl --price 1,2 --max-tokens 100")
    server.script = lambda asked: Answer("ANSWER: A")
    assert cli(f"audit --judge {OTHER} --json").json["judged"] == 1
    assert all(word in server.asked[0].prompt for word in ("tracking", "sorry"))


def test_a_model_that_got_worse_does_not_make_keys_suspect(cli, server, study):
    cli("lock")
    live_through(server, study, [right] * 3 + [uneven(day) for day in range(3, 10)] + [wrong] * 4)
    assert cli("audit --json").json["suspect_keys"] == []


def test_preflight_names_what_is_missing_and_makes_one_call(cli, server, study):
    def failed():
        return [c["name"] for c in cli("preflight --json").json["checks"] if not c["passed"]]

    assert (failed(), server.asked) == (["lock"], [])
    cli("lock")
    assert (failed(), len(server.asked)) == (["validation", "git"], 1)
    cli("validate --repeats 2")
    commit()
    assert [cli("preflight").code for _ in range(2)] == [0, 0]
    assert cli("status --json").json["verdict"] == "collecting"
    server.script = lambda asked: Answer(status=401)
    assert failed() == ["probe"]


def test_preflight_sees_a_prompt_that_a_clone_would_lack(cli, server, study):
    Path("private/system.txt").write_text("Be brief.", encoding="utf-8")
    edit("nerfwatch.toml", "max_tokens", 'system_file = "private/system.txt"\nmax_tokens')
    cli("lock")
    commit()
    assert "Git does not carry private/system.txt" in cli("preflight").out
    assert "Be brief" not in everything_written(private=False)


def test_a_validation_with_nothing_scored_does_not_pass(cli, server, study):
    server.script = lambda asked: Answer("No.", stop="refusal")
    result = cli("validate --repeats 2")
    assert (result.code, "nothing is validated" in result.err) == (2, True)
    assert "not been validated" in cli("status --details").out
    server.script = right
    assert cli("validate --repeats 2").code == 0


def test_a_validation_of_other_settings_does_not_count(cli, server, study):
    cli("validate --repeats 2")
    edit("nerfwatch.toml", "max_tokens = 100", "max_tokens = 99")
    cli("lock")
    assert "with other settings" in cli("status --details").out
    assert "has not been validated" in cli("preflight").out
