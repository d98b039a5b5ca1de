import html
import re
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from harness import BAD, GOOD, KEY, TERMS, days_ago
from mock_server import Answer
from report.results import HOSTILE, write_comparison, write_watch

from nerfwatch.jobs.watch.daily import run_day
from nerfwatch.jobs.watch.status import files_status
from nerfwatch.report.markdown import markdown
from nerfwatch.report.render import html as render
from nerfwatch.report.subject import Wanted, study_report
from nerfwatch.report.watch.page import watch_page
from nerfwatch.study.study import Study


def read(path="report.html"):
    return Path(path).read_text("utf-8")


def headline(path="report.html"):
    return html.unescape(re.search("<h1>(.*)</h1>", read(path))[1])


@pytest.fixture
def study(cli, server, monkeypatch):
    Path("questions.csv").write_text("\n".join(read("questions.csv").splitlines()[:6]), "utf-8")
    assert cli(f"init study --watch {GOOD} {TERMS}").code == 0
    monkeypatch.chdir("study")
    assert cli("lock").code == 0
    return Study.open()


def test_a_comparison_shows_questions_and_replies_only_when_private(cli, server):
    server.script = lambda asked: Answer(
        f"{' '.join(HOSTILE)} {KEY}\nANSWER: {-1 if 'bad' in asked.model else 2 * asked.question}"
    )
    cli(f"compare {GOOD} {BAD} {TERMS}")
    assert cli("report").code == 0
    assert headline().startswith("Regression")
    for text in ("What is", "ANSWER", "cmd()", str(Path.cwd()), KEY):
        assert text not in read()
    assert cli("report --private").code == 0
    private = read(".nerfwatch/private/report.html")
    assert all(text in private for text in ("What is", "ANSWER: -1", "&lt;/script&gt;", r"\x1b["))
    assert not any(text in private for text in ("<img", "\x1b", KEY))


def test_raw_answers_and_questions_used_as_ids_stay_out_of_a_public_report(cli):
    write_comparison({"old": 40, "new": 0}, [f"What is {i} + {i}?" for i in range(40)])
    cli("report --from results.csv")
    assert "raw answer" not in read() and "What is" not in read()
    cli("report --from results.csv --private --out mine.html")
    assert "raw answer 3 False" in read("mine.html") and "What is 3 + 3?" in read("mine.html")


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("--from results.csv", "Regression: new"),
        ("--from results.csv --baseline new", "Improvement: old"),
        ("--from results.csv --candidate old", "Improvement: old"),
        ("--from results.csv --arm old", "Collecting"),
        ("--from watch.csv", "Changed"),
        ("--from steady.csv --from watch.csv", "Changed"),
        ("--from steady.csv --from watch.csv --arm steady", "No change"),
        ("--from steady.csv --from watch.csv --control steady", "Changed"),
    ],
)
def test_result_files_give_the_report_that_fits_them(cli, options, start):
    write_comparison({"old": 38, "new": 8})
    write_watch("swap, same mean length and accuracy")
    write_watch(None, arm="steady", path="steady.csv")
    assert cli(f"report {options}").code == 0
    assert headline().startswith(start)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "no comparison here"),
        ("--from results.csv", "--baseline and --candidate: arm 1, arm 2"),
        ("--from results.csv --arm nobody", 'no model "nobody"'),
        ("--from results.csv --arm a --baseline b", "one kind"),
        ("--from results.csv --out results.csv", ".html"),
        ("--private --publish", "not for publishing"),
    ],
)
def test_what_cannot_be_reported_is_refused_in_a_line(cli, options, words):
    write_comparison({f"arm {i}": 30 for i in range(20)})
    assert cli(f"report {options}").refused(words)


def test_a_study_has_a_report_from_before_its_first_run(cli, study):
    for _ in range(2):
        assert cli("report --publish").code == 0
        assert headline().startswith("Collecting")
        cli("run")
    cli("report --private")
    assert "What is 1 + 1?" in read("private/report.html")


def test_a_study_that_never_ran_says_so(study):
    page = study_report(study, days_ago(-5)().date(), Wanted()).page
    assert page.sentence.startswith("Stopped: there are no samples, 5 days")


def test_only_staleness_depends_on_the_clock_and_it_is_never_healthy(cli, study):
    for day in range(12):
        run_day(study, days_ago(17 - day))
    fresh = [study_report(study, days_ago(days)().date(), Wanted()).page for days in (6, 5)]
    assert fresh[0].tone == "fine"
    assert render(fresh[0]) == render(fresh[1])
    cli("report --publish")
    assert headline().startswith("Stopped: no usable run for 6 days")
    assert '<header class="undecided">' in read()
    assert "nerfwatch: stopped" in read("README.md")
    assert "nerfwatch: stopped" in read("report/badge.svg")


def test_a_readme_with_half_a_block_is_left_alone(cli):
    Path("README.md").write_text("<!-- nerfwatch:begin -->\nOurs.\n", "utf-8")
    assert cli(f"report --from {write_watch()} --publish").refused("README.md")
    assert read("README.md").endswith("Ours.\n")


def test_what_a_study_discloses_is_shown_without_its_paths(cli):
    names = ("registration", "validation", "blind_spots", "audit")
    found = files_status([Path(write_watch())], None, None)
    page = watch_page(replace(found, **{n: [f"See /home/ann/my work/{n[:5]}."] for n in names}))
    for text in (render(page), markdown(page)):
        assert all(f"See …/{name[:5]}." in text for name in names)


def test_a_year_of_100_questions_is_under_3_mb(cli):
    cli(f"report --from {write_watch(days=365, questions=100, cost=pl.lit(0.01))}")
    assert 100_000 < Path("report.html").stat().st_size < 3_000_000


def test_a_protected_question_is_in_no_report(cli, server):
    rows = [f"What is {i} + {i}?,{2 * i},{i == 7}" for i in range(1, 10)]
    Path("questions.csv").write_text("\n".join(["question,answer,protected", *rows]), "utf-8")
    cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed")
    cli("report --private --out private.html")
    page = Path("private.html").read_text("utf-8")
    assert "What is 6 + 6?" in page and "Withheld" in page
    assert "What is 7 + 7?" not in page and "ANSWER: 14" not in page


def test_export_needs_samples_and_does_not_write_over_the_file_that_it_reads(cli):
    assert cli("export all.csv").refused("no ledger")
    write_comparison({"old": 38, "new": 8})
    assert cli("export ./results.csv --from results.csv").refused("another name")
    assert "raw answer" in read("results.csv")
