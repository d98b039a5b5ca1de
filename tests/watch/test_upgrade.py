"""A running watch under a newer rule."""

from mock_server import right, wrong
from watching import live_through, small_study

from nerfwatch.verdicts.watch.alarm import Watched


def test_a_change_that_had_ended_does_not_stand_again(cli, server, monkeypatch):
    study = small_study(cli, monkeypatch, 12)
    live_through(server, study, [right] * 6 + [wrong] * 2 + [right] * 9, until=1)
    assert cli("status --json").json["verdict"] == "recovered"
    for module in ("stored", "daily"):
        monkeypatch.setattr(f"nerfwatch.jobs.watch.{module}.RULE_VERSION", 99)
    monkeypatch.setattr(Watched, "alarms", [])
    assert cli("run").code == 0
    status = cli("status --json")
    assert (status.code, status.json["alarm_run"]) == (0, None)
