"""What a day's run reads of the ledger."""

from collections import Counter

from harness import OTHER, TERMS
from mock_server import right
from watching import live_through, small_study

from nerfwatch.ledger import store


def test_a_daily_run_checks_each_seal_once(cli, server, monkeypatch):
    study = small_study(cli, monkeypatch, 5, f"--watch {OTHER} {TERMS}")
    live_through(server, study, [right] * 3, until=1)
    hashed, file_hash = Counter(), store.file_hash

    def counted(path):
        hashed[path.name] += 1
        return file_hash(path)

    monkeypatch.setattr(store, "file_hash", counted)
    assert cli("run").code == 0
    assert len(hashed) >= 7 and set(hashed.values()) == {1}
