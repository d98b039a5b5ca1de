"""A study's site: its history stays, and `reproduce` holds it to the ledger."""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from harness import BAD, GOOD, OTHER, TERMS, days_ago
from mock_server import right, wrong
from publishing.sites import entries, listed, published, read
from watching import edit, live_through, small_study

import nerfwatch
from nerfwatch.jobs.watch import run_day


def broken(asked):
    return wrong(asked, output_tokens=3)


@pytest.fixture
def study(cli, server, monkeypatch):
    study = small_study(cli, monkeypatch, 12)
    live_through(server, study, [right] * 4 + [broken] * 3, until=1)
    return study


def test_an_accepted_change_and_a_withdrawn_run_stay_marked_in_the_site_and_the_export(cli, study):
    cli("report --publish")
    before = entries()
    cli("withdraw 3 --reason 'A pilot.'")
    cli("accept --reason 'A known update.'")
    assert cli("report --publish").code == 0 and len(pl.read_csv("report/daily.csv")) == 6
    cli("run")
    cli("report --publish")
    model = listed()[GOOD]
    assert (model["verdict"], before.items() < entries().items()) == ("collecting", True)
    assert [each["kind"] for each in model["events"]] == ["accepted", "changed", "withdrawn"]
    days = pl.read_csv(f"report/{model['csv']}")
    assert days["baseline"].to_list() == [1, None, 1, 1, 1, 1, 1, 2]
    assert days["state"].to_list()[1::5] == ["withdrawn", "changed"]
    for page in (f"report/{model['page']}", "report.html", "report/accuracy.svg"):
        assert all(mark in read(page) for mark in ("new baseline", "withdrawn run", "alarm"))

    cli("export all.csv")
    samples = nerfwatch.read_samples("all.csv")
    assert (samples["run"].n_unique(), samples["baseline_number"].max()) == (7, 2)
    assert nerfwatch.monitor(samples).runs == cli("status --from all.csv --json").json["runs"] == 1
    cli("report --from all.csv --publish")
    assert [each["kind"] for each in listed()[GOOD]["events"]] == ["accepted", "changed"]


def test_an_edited_figure_in_any_published_file_fails_reproduce(cli, study):
    cli("report --publish")
    assert "matches the ledger: report/, README.md, report.html" in cli("reproduce").out
    model = listed()[GOOD]
    files = ["README.md", "report.html", *(f"report/{model[kind]}" for kind in ("page", "csv"))]
    for name in [*files, "report/daily.csv", "report/index.html", "report/status.json"]:
        content = Path(name).read_bytes()
        Path(name).write_bytes(re.sub(rb"100\.0", b"99.0", content, count=1))
        assert cli("reproduce").refused("differs from the ledger", name)
        Path(name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert cli("reproduce").code == 0
    edit("report/badge.svg", "degraded", "no change detected")
    assert cli("reproduce").refused("badge.svg")
    Path("report/status.json").unlink()
    assert cli("reproduce").refused("status.json")


def test_a_site_that_is_only_older_than_the_ledger_passes_and_is_still_checked(cli, study):
    run_day(study, days_ago(0), None, days_ago(0)().date(), 1)  # A run that will grow.
    cli("report --publish")
    for command in ("run", "withdraw 3 --reason Pilot.", "accept --reason Known.", "report"):
        assert cli(command).code == 0
    assert "The ledger has later runs" in cli("reproduce").out
    edit("nerfwatch.toml", f'"{GOOD}"', f'"{BAD}"')
    assert cli("lock --reason 'Moved on.'").code == 0
    checked = cli("reproduce")
    assert (checked.code, "its figures are right" in checked.out) == (3, True)
    edit("report/daily.csv", "100.00", "90.00")
    assert cli("reproduce").refused("daily.csv")

    cli("report --publish")
    assert [each["state"] for each in listed().values()] == ["collecting", "retired"]


def test_what_the_first_release_published_does_not_pass_until_it_is_published_again(cli, study):
    Path("report").mkdir()
    Path("report/daily.csv").write_text("run,samples\n", "utf-8")
    Path("README.md").write_text(
        "<!-- nerfwatch:begin -->\nOld.\n<!-- nerfwatch:end -->\n", "utf-8"
    )
    result = cli("reproduce")
    assert (result.code, "Not checked: report/, README.md" in result.out) == (3, True)
    assert cli("report --publish").code == cli("reproduce").code == 0


def test_a_site_that_could_not_be_checked_never_passes(cli, study):
    def publish_and_edit_a_figure():
        assert cli("report --publish").code == cli("reproduce").code == 0
        edit("README.md", "100.0", "99.0")

    def unchecked(why):
        result = cli("reproduce")
        return result.code == 3 and why in result.out and "report --publish" in result.out

    publish_and_edit_a_figure()
    edit("README.md", f'"nerfwatch":"{nerfwatch.__version__}"', '"nerfwatch":"0.0.1"')
    assert unchecked("nerfwatch 0.0.1 published it")

    publish_and_edit_a_figure()
    edit("README.md", "nerfwatch:made", "")
    assert unchecked("no record of what it was made from")

    cli("export all.csv")
    cli("report --from all.csv --publish")
    assert unchecked("result files")

    publish_and_edit_a_figure()
    edit("private/questions.csv", "q12,What is 12 + 12?,24\n", "")
    assert cli("lock --reason 'One question fewer.'").code == 0
    assert unchecked("other questions were locked")


def test_a_file_that_was_removed_added_or_disguised_fails_reproduce(cli, study):
    cli("report --publish")
    page = Path("report", listed()[GOOD]["page"])
    page.rename(page.with_name("another-0123abcd.html"))
    assert cli("reproduce").refused(page.name, "another-0123abcd.html")

    cli("report --publish")
    Path("README.md").unlink()
    edit("report/badge.svg", 'class="nerfwatch"', "")
    assert cli("reproduce").refused("badge.svg")

    cli("report --publish")
    edit("report/index.html", 'name="generator"', "")
    assert cli("reproduce").refused("index.html")
    assert "Your own" in cli("report --publish").out and cli("reproduce").code == 0


def test_two_studies_of_one_model_are_kept_apart(cli, study, monkeypatch):
    monkeypatch.chdir("..")
    shutil.copytree("study", "twin")
    assert cli("report --from study --from twin --publish").code == 0
    assert set(listed()) == {"study", "twin"}
    assert set(pl.read_csv("report/daily.csv")["samples"]) == {12}


def test_the_site_of_a_study_has_its_control_and_no_question_whichever_model_is_named(
    cli, server, monkeypatch
):
    small_study(cli, monkeypatch, 6, f"--watch {OTHER} --control {BAD} {TERMS}")
    assert cli("run").code == 0
    assert cli(f"report --publish --arm {OTHER}").code == cli("reproduce").code == 0
    assert [each["role"] for each in listed().values()] == ["watched", "watched", "control"]
    text = "".join(map(read, published()))
    assert not any(part in text for part in ("What is", "ANSWER", str(Path.cwd())))


def test_a_note_on_another_model_does_not_publish_its_command_line(cli, server, monkeypatch):
    program = "command/echo --pin 4321"
    small_study(cli, monkeypatch, 3, f"--watch '{program}' {TERMS}")
    cli(f"deviation 'Restarted {program}' --reason Stuck.")
    assert cli(f"report --publish --arm {GOOD}").code == 0
    for path in ("README.md", "report.html", *published()):
        assert "--pin" not in read(path)
    assert "Restarted command/echo" in read("README.md")


def test_a_published_comparison_is_checked_too(cli, server):
    cli(f"compare {GOOD} {BAD} {TERMS}")
    cli("report --publish")
    assert "matches the ledger" in cli("reproduce").out
    edit("README.md", "100", "99")
    assert cli("reproduce").refused("README.md")
