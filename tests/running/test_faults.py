import hashlib
import json
import multiprocessing
import os
import random
import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import BAD, GOOD, OTHER, TERMS, records, run_files, spawn, write_questions
from mock_server import Answer, right, wrong
from running.killable import run_until

import nerfwatch

COMPARE = f"compare {GOOD} {OTHER} {TERMS} --json"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals and limits.")


def whole_lines(pattern):
    lines = [line for path in Path().glob(pattern) for line in path.read_bytes().split(b"\n")[:-1]]
    return [json.loads(line) for line in lines]


def replies_on_disk():
    return len(whole_lines("**/replies/*.jsonl"))


@posix_only
@pytest.mark.parametrize("quarter", range(4))
def test_a_run_killed_at_any_moment_loses_nothing_and_buys_nothing_twice(
    cli, server, tmp_path, monkeypatch, quarter
):
    server.script = lambda a: (wrong if (a.question, a.model) == (3, "other") else right)(a)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent.parent), prepend=os.pathsep)
    command = f"{COMPARE} --max-rounds 1"
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["running.killable"])

    def start_afresh(name, moment):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        write_questions(6)
        count = processes.Value("i", 0, lock=False)
        arguments = (shlex.split(command), folder, dict(os.environ), moment, count)
        (process := processes.Process(target=run_until, args=arguments)).start()
        process.join()
        return count.value

    def outcome():
        result = records("verdict")[-1]["results"][0]
        return [result[key] for key in ("verdict", "drop", "noise", "calls", "fingerprint")]

    moments, unbroken = start_afresh("unbroken", None), outcome()
    # The last few are always among them: that is where the run is sealed.
    drawn = random.Random(quarter).sample(range(1, moments - 80), 8)
    for moment in [*drawn, *range(moments - 4 * quarter, 0, -16)[:5]]:
        paid_before = server.billed(1, 2)
        start_afresh(str(moment), moment)
        recorded, kept = whole_lines("**/ledger/*.jsonl"), replies_on_disk()
        if not any(record["type"] == "seal" for record in recorded):
            cli(command)
        assert whole_lines("**/ledger/*.jsonl")[: len(recorded)] == recorded
        assert replies_on_disk() == len(records()) == 18 >= kept
        assert outcome() == unbroken
        assert records("seal")[0]["spend"] >= server.billed(1, 2) - paid_before - 1e-9
        assert cli("reproduce").code == 0


def interrupted(cli, server):
    server.script = lambda asked: Answer(status=401) if asked.number == 30 else right(asked)
    assert cli(f"{COMPARE} --concurrency 1").code == 2
    assert len(records()) == 30


def test_a_torn_last_line_is_dropped_and_its_reply_is_not_bought_again(cli, server):
    interrupted(cli, server)
    path = run_files()[0]
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b'{"type":"sample"') + 50])
    assert len(nerfwatch.read_samples(path)) == 29
    assert (cli(COMPARE).json["calls"], len(server.asked)) == (120, 121)
    assert cli("reproduce").code == 0


@posix_only
def test_a_full_disk_stops_the_run_and_it_resumes(cli, server):
    import resource

    def fill_at_20_kilobytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = spawn(f"{COMPARE} --concurrency 1", preexec_fn=fill_at_20_kilobytes)
    _, err = process.communicate()
    assert process.returncode == 2
    assert "Cannot write" in err.splitlines()[-1]
    assert 10 < len(records()) < 120
    assert cli(COMPARE).json["calls"] == len(server.asked) == 120
    assert cli("reproduce").code == 0


def test_no_call_is_sent_whose_reply_might_not_fit_on_the_disk(cli, server, monkeypatch):
    write_questions(8)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: (10**9, 0, (40 - len(server.asked)) * 1e6))
        result = cli(COMPARE)
    assert result.code == 2 and "MB free" in result.err.splitlines()[-1]
    assert 8 < len(server.asked) == len(records()) == replies_on_disk() < 24
    assert cli(COMPARE).json["spend"] == pytest.approx(server.billed(1, 2))


def test_two_runs_at_once_buy_one_day(cli, server, monkeypatch):
    server.script = lambda asked: right(asked, delay=0.2)
    cli(f"init study --watch {GOOD} {TERMS}")
    monkeypatch.chdir("study")
    cli("lock")
    for process in [spawn("run"), spawn("run")]:
        assert "Traceback" not in process.communicate()[1]
    assert len(server.asked) == len(records()) == 40
    assert cli("reproduce").code == 0


def test_two_different_comparisons_may_share_a_ledger_at_once(cli, server):
    server.script = lambda asked: right(asked, delay=0.05)
    processes = [spawn(f"compare {GOOD} {name} {TERMS}") for name in (OTHER, BAD)]
    assert [(p.communicate(), p.returncode)[1] for p in processes] == [0, 0]
    assert cli("reproduce").out.count("reproduced") == 2


def test_a_storm_of_429s_is_waited_out(cli, server):
    busy = Answer(status=429, headers={"retry-after": "0.05"})
    server.script = lambda asked: busy if 20 <= asked.number < 60 else right(asked)
    result = cli(COMPARE)
    assert result.code == 0
    assert Counter(sample["outcome"] for sample in records()) == {"ok": 120}
    assert sum(sample["attempts"] for sample in records()) == 160
    assert result.json["spend"] == pytest.approx(server.billed(1, 2))


def test_only_a_line_feed_ends_a_record(cli, server):
    server.script = lambda asked: Answer(f"a\u2028b\r\x85\ud800\n{right(asked).text}")
    assert cli(COMPARE).json["candidate_arm"]["passed"] == 40
    assert replies_on_disk() == 120


def edit(lines):
    lines[9] = lines[9].replace(b'"spend":', b'"spend":1')


def reorder(lines):
    lines[5], lines[6] = lines[6], lines[5]


def drop_a_line(lines):
    del lines[7]


def cut_short(lines):
    del lines[-10:]


def cut_off_the_seal(lines):
    del lines[-1]


def append_a_line(lines):
    lines.append(lines[-3])


def empty(lines):
    lines.clear()


@pytest.fixture
def three_runs(cli, server):
    write_questions(4)
    for _ in range(3):
        cli(f"{COMPARE} --max-rounds 1")
    return run_files()


@pytest.mark.parametrize("which", [0, 2])
def test_any_change_to_a_sealed_run_is_detected(cli, three_runs, which):
    path = three_runs[which]
    original = path.read_bytes()
    for tamper in (edit, reorder, drop_a_line, cut_short, cut_off_the_seal, append_a_line, empty):
        tamper(lines := original.splitlines(keepends=True))
        path.write_bytes(b"".join(lines))
        for command in ("reproduce", "export out.csv", COMPARE):
            assert cli(command).refused(path.name), (tamper, command)
    path.unlink()
    assert cli("reproduce").refused(path.stem, "missing")


def test_a_run_removed_with_its_seal_breaks_the_chain(cli, three_runs):
    three_runs[1].unlink()
    Path(f".nerfwatch/ledger/seals/{three_runs[1].stem}.sha256").unlink()
    assert cli("reproduce").refused(three_runs[1].stem, "missing")


def test_a_ledger_from_a_newer_format_is_refused_and_left_alone(cli, three_runs):
    newer = three_runs[0].read_bytes().replace(b'"format":1', b'"format":2')
    three_runs[0].write_bytes(newer)
    seal = three_runs[0].parent / "seals" / f"{three_runs[0].stem}.sha256"
    seal.write_text(hashlib.sha256(newer).hexdigest())
    assert cli(COMPARE).refused("format 2", "Upgrade")
    assert three_runs[0].read_bytes() == newer


def test_ledgers_from_two_branches_merge(cli, three_runs, monkeypatch):
    shutil.copytree(".", "branch", ignore=shutil.ignore_patterns("branch"))
    cli(COMPARE)
    with monkeypatch.context() as patch:
        patch.chdir("branch")
        cli(COMPARE)
    shutil.copytree("branch/.nerfwatch/ledger", ".nerfwatch/ledger", dirs_exist_ok=True)
    shutil.rmtree("branch")
    cli(COMPARE)
    assert len(records("seal")[-1]["after"]) == 2
    assert cli("reproduce").out.count("reproduced") == 6
