import re
import shutil
from pathlib import Path

import pytest
from automation.fixtures import one_call_at_a_time
from harness import BAD, GOOD, KEY, OTHER, TERMS, days_ago, everything_written, write_questions
from mock_server import Answer, right, wrong
from watching import edit, live_through, lively, small_study

from nerfwatch.automation.alerts.events import Wording
from nerfwatch.automation.unattended import attend
from nerfwatch.jobs.watch.daily import run_day
from nerfwatch.report.watch import text


def refuse_the_key(server):
    server.script = lambda asked: Answer(f"{KEY} /home/me {asked.prompt}", status=401)


def test_a_refused_key_is_told_once_a_day_and_gives_nothing_away(cli, server, watched, inbox):
    refuse_the_key(server)
    results = [cli("run") for _ in range(2)]
    assert [result.code for result in results] == [2, 2]
    (message,) = inbox.messages()
    assert "HTTP 401" in message
    assert not any(secret in message for secret in (KEY, "/home/me", "What is"))
    assert "hook-secret" not in everything_written() + str(results)


def test_a_refused_lock_and_unreadable_settings_are_told(cli, watched, inbox):
    Path("panel.lock").write_bytes(Path("panel.lock").read_bytes().replace(b"20", b"19", 1))
    assert cli("run").refused("lock")
    shutil.rmtree("ledger/alerts")
    Path("nerfwatch.toml").write_text("[", encoding="utf-8")
    assert cli("run").refused("TOML")
    first, second = inbox.messages()
    assert "changed since it was locked" in first and "could not finish" in second


def test_a_day_cut_short_is_told(cli, server, watched, inbox):
    server.script = lambda asked: right(asked, output_tokens=10**6)
    one_call_at_a_time()
    assert cli("run").code == 3
    cli("run")
    assert ["daily cap" in message for message in inbox.messages()] == [True]


def test_missed_days_are_told_in_one_alert(cli, watched, inbox):
    run_day(watched, days_ago(4))
    assert (cli("run").code, cli("run").code) == (0, 0)
    (message,) = inbox.messages()
    assert f"from {days_ago(3)().date()} to {days_ago(1)().date()}" in message


def test_an_ordinary_day_and_a_second_process_send_nothing(cli, watched, inbox):
    run_day(watched, days_ago(1))
    with watched.ledger.exclusive("unattended"):
        assert cli("run").refused("Another nerfwatch")
    assert (cli("run").code, inbox.got) == (0, [])


def test_an_alarm_is_told_once_even_from_a_fresh_clone(cli, server, watched, inbox):
    for day in range(7, 0, -1):
        server.script = lambda asked, day=day: right(asked, model="new" if day < 4 else "old")
        run_day(watched, days_ago(day))
    assert cli("run").code == 0
    for path in set(Path("private").glob("*")) - {Path("private/panel.jsonl")}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert cli("run").code == 0
    (message,) = inbox.messages()
    assert message.endswith(cli("status").out.splitlines()[0])


def test_an_odd_day_is_told_as_an_incident(cli, server, watched, inbox):
    write_questions(30, "private/questions.csv")
    cli("lock")
    server.script = lambda asked: right(asked, output_tokens=50 + asked.number * 7 % 11)
    for day in range(8, 0, -1):
        run_day(watched, days_ago(day))
    server.script = lambda asked: wrong(asked, output_tokens=2)
    cli("run"), cli("run")
    (message,) = inbox.messages()
    assert f"Incident on {days_ago(0)().date()}" in message


def test_a_day_with_no_news_is_judged_only_once(cli, watched, inbox, monkeypatch):
    again = []
    monkeypatch.setattr("nerfwatch.automation.unattended.study_status", lambda *_: again.append(1))
    assert (cli("run").code, inbox.got, again) == (0, [], [])


def test_a_change_and_its_recovery_are_each_told_once_for_that_model(
    cli, server, monkeypatch, inbox
):
    study = small_study(cli, monkeypatch, 12, f"--watch {OTHER} {TERMS} --max-tokens 2000")
    wording = Wording(text.sentence, text.incident_note)
    usual, short = lively(), lively(length=0.3)

    def odd(asked):
        return (short if asked.model == "other" else usual)(asked)

    for days, until in (([usual] * 5 + [odd], 12), ([odd] * 2, 10), ([usual] * 10, 0)):
        live_through(server, study, days, until)
        attend(study.ledger, wording, tuple, clock=days_ago(until))
    assert [message.partition(". ")[0] for message in inbox.messages()] == [
        f"nerfwatch, {OTHER}: {news}" for news in ("an incident", "changed", "recovered")
    ]


def test_a_model_that_catches_up_after_the_others_has_its_news_told_that_day(
    cli, server, monkeypatch, inbox
):
    study = small_study(cli, monkeypatch, 12, f"--watch {OTHER} {TERMS} --max-tokens 2000")
    usual, short = lively(), lively(length=0.3)
    live_through(server, study, [usual] * 5, 1)
    server.script = lambda asked: Answer(status=404) if asked.model == "good" else usual(asked)
    assert cli("run").code == 3
    server.script = short
    assert cli("run").code == 0
    assert any(f"{GOOD}: an incident" in message for message in inbox.messages())


def test_a_change_that_comes_and_goes_is_told_as_that(cli, server, monkeypatch, inbox):
    study = small_study(cli, monkeypatch, 15, f"{TERMS} --max-tokens 2000")
    usual, short = lively(), lively(length=0.3)
    live_through(server, study, [usual] * 4 + [usual, usual, short] * 3)
    assert cli("run").code == 0
    assert sum("changed, on and off" in message for message in inbox.messages()) == 1


def test_each_model_that_stops_has_its_own_alert_with_its_own_cause(
    cli, server, monkeypatch, inbox
):
    small_study(cli, monkeypatch, 4, f"--watch {OTHER} --watch {BAD} {TERMS}")
    edit("nerfwatch.toml", "price = [\n    1.0,\n    2.0,\n]", "")
    edit("nerfwatch.toml", f'"{BAD}"\nmax', f'"{BAD}"\nprice = [1, 2]\nmax')
    edit("nerfwatch.toml", f'"{GOOD}"\nmax', f'"{GOOD}"\nprice = [1, 2]\nmax')
    server.script = lambda asked: Answer(status=404) if asked.model == "bad" else right(asked)
    assert (cli("run").code, cli("run").code) == (3, 3)
    priceless, missing = inbox.messages()
    assert OTHER in priceless and "price" in priceless and "cap" not in priceless
    assert BAD in missing and "HTTP 404" in missing


def test_markup_in_a_served_id_is_sent_as_text(cli, server, watched, inbox):
    marked = "<b>x</b> [y](https://example.invalid) @everyone `z`"
    for day in range(5, 0, -1):
        server.script = lambda asked, day=day: right(asked, model=marked if day < 4 else "old")
        run_day(watched, days_ago(day))
    cli("run")
    (message,) = inbox.messages()
    assert "everyone" in message and not re.search(r"[<>\[\]`@]|://", message)


def test_a_failed_alert_is_tried_again_for_that_destination_alone(cli, watched, inbox, monkeypatch):
    monkeypatch.setenv("NERFWATCH_ALERTS", f"{inbox.url('a')}, {inbox.url('b-secret')}")
    inbox.down = {"b-secret"}
    run_day(watched, days_ago(2))
    result = cli("run")
    assert result.code == 0 and "destination 2" in result.err and "b-secret" not in result.err
    inbox.down = set()
    cli("run"), cli("run")
    monkeypatch.setenv("NERFWATCH_ALERTS", inbox.url("added-later"))
    cli("run")
    assert [path for path, _ in inbox.got] == ["a", "b-secret"]


def test_without_apprise_the_run_goes_on_and_the_alert_waits(cli, watched, inbox):
    run_day(watched, days_ago(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nerfwatch.automation.alerts.sending.find_spec", lambda name: None)
        assert cli("schedule").refused("pip install apprise")
        result = cli("run")
        assert result.code == 0 and "pip install apprise" in result.err
    cli("run")
    assert len(inbox.messages()) == 1


def test_a_test_alert_says_which_destination_failed(cli, inbox, monkeypatch):
    assert (cli("test-alert").code, len(inbox.messages())) == (0, 1)
    inbox.down = {"hook-secret"}
    assert cli("test-alert").refused("destination 1")
    monkeypatch.setenv("NERFWATCH_ALERTS", "nonsense://hook-secret")
    assert "hook-secret" not in (result := cli("test-alert")).err and result.refused("Apprise")
    monkeypatch.delenv("NERFWATCH_ALERTS")
    assert cli("test-alert").refused("NERFWATCH_ALERTS")
