"""What `report --publish` writes: a watch's site, the charts, a badge and a block in the README.

Each part carries a stamp that says what it was made from, so that it can be made again.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from nerfwatch import __version__
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, write_file
from nerfwatch.jobs.watch import StudyStatus, broken_record, read_lock, with_the_rest
from nerfwatch.ledger import Moment, Run, as_it_stood
from nerfwatch.report import markdown
from nerfwatch.report.page import Page
from nerfwatch.report.readme import README, with_block
from nerfwatch.report.render import badge_svg, chart_svg, html
from nerfwatch.report.site import model
from nerfwatch.report.site.files import DAILY, INDEX, STATUS, site_files, site_of
from nerfwatch.report.subject import Report, Wanted, study_report
from nerfwatch.study import Study

FOLDER, REPORT = "report", "report.html"
# For git: all that a daily run may rewrite.
PATTERNS = [
    *(f"{FOLDER}/{name}" for name in ("*.svg", DAILY, INDEX, STATUS, "feed.xml", ".nojekyll")),
    f"{FOLDER}/{model.FOLDER}/*",
    README,
]
STAMP = re.compile(rb"<!-- nerfwatch:made (.*?) -->")
_OUR_PAGE = b'<meta name="generator" content="nerfwatch">'
_OUR_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" class="nerfwatch"'
_OF_A_MODEL = re.compile(r"[a-z0-9-]+-[0-9a-f]{8}\.(html|svg|csv)")


class Stamp(BaseModel, frozen=True):
    """Models go by a hash, since a name may be a path or a command line."""

    nerfwatch: str = __version__
    ledger: Moment | None = None  # None for result files.
    day: date | None = None
    as_locked: bool = True
    panel: str | None = None
    arm: str | None = None
    baseline: str | None = None
    candidates: tuple[str, ...] = ()
    own_index: bool | None = None  # Whether the user had put an index.html of their own there.

    @property
    def comment(self) -> str:
        return f"<!-- nerfwatch:made {self.model_dump_json(exclude_none=True)} -->\n"


@dataclass(frozen=True)
class Publication:
    report: Report
    stamp: Stamp
    pictures: dict[str, str]  # The badge and the charts, by their paths in the folder.
    site: dict[str, str]  # Likewise. Only a watch has one.
    runs: Collection[str]  # The ids of those that it was made from.

    @property
    def block(self) -> str:
        page = self.report.page
        badge = f"![{markdown.escaped(page.badge)}]({FOLDER}/badge.svg)"
        text = f"{badge}\n\n{markdown.markdown(page, FOLDER)}"
        if page.job == "watch":
            text += f"\nEach day's figures are in [daily.csv]({FOLDER}/{DAILY}).\n"
        return f"{text}\n{self.stamp.comment}"

    @property
    def html(self) -> str:
        return html(self.report.page) + (self.stamp.comment if self.stamp.ledger else "")


def of_files(report: Report) -> Publication:
    everyone = report.watch.arms if report.watch else []
    return Publication(
        report, Stamp(), _pictures(report.page), _site(report, Stamp(), everyone), ()
    )


def of_study(study: Study, today: date, wanted: Wanted) -> Publication:
    runs = study.ledger.runs()
    stamp = Stamp(
        ledger=Moment.of(runs),
        day=today,
        panel=panel_hash(study),
        as_locked=broken_record(study, read_lock(study), runs) is None,
        arm=short_hash(wanted.arm) if wanted.arm else None,
        baseline=short_hash(wanted.baseline) if wanted.baseline else None,
        candidates=tuple(map(short_hash, wanted.candidates)),
        own_index=_has_own_index(study.root / FOLDER) or None,
    )
    return as_stamped(study, runs, stamp, wanted)


def panel_hash(study: Study) -> str:
    """Of all in the lock that a figure rests on."""
    lock = read_lock(study)
    return short_hash([lock.weights, lock.rates, lock.control_questions] if lock else None)


def short_hash(name: object) -> str:
    return content_hash(name)[:8]


def as_stamped(study: Study, runs: Sequence[Run], stamp: Stamp, wanted: Wanted) -> Publication:
    """From the ledger as the stamp has it, so that a run being bought meanwhile changes nothing."""
    assert stamp.ledger is not None
    today = stamp.day or date.min
    with TemporaryDirectory() as scratch:
        ledger = as_it_stood(study.ledger, runs, stamp.ledger, Path(scratch))
        if ledger is None:
            raise NerfwatchError(
                "What is published rests on runs that this ledger lacks. Restore them from git, "
                "or publish again: nerfwatch report --publish"
            )
        then, ids = replace(study, ledger=ledger), [run.id for run in ledger.runs()]
        report = study_report(then, today, wanted)
        everyone = with_the_rest(then, today, report.watch) if report.watch else []
        site = _site(report, stamp, everyone, ids[0] if ids else "unlocked")
    return Publication(report, stamp, _pictures(report.page), site, set(ids))


def _site(
    report: Report, stamp: Stamp, everyone: list[StudyStatus], source: str = ""
) -> dict[str, str]:
    if not everyone:
        return {}
    site = site_of(everyone, stamp.day, source, report.guess or "")
    files = site_files(site, stamp.model_dump(mode="json", exclude_none=True))
    if stamp.own_index:
        del files[INDEX]
    return files


def _pictures(page: Page) -> dict[str, str]:
    assert not page.private
    charts = {f"{chart.name}.svg": chart_svg(chart, page) for chart in page.open_charts}
    return charts | {"badge.svg": badge_svg(page)}


def publish(root: Path, made: Publication) -> list[str]:
    """Rewrite it all under `root`. Gives what the user has to know."""
    readme = (root / README).resolve()
    text = with_block(readme.read_bytes() if readme.exists() else b"", made.block)
    notes = write_folder(root / FOLDER, made)
    write_file(readme, text)
    return notes


def write_folder(folder: Path, made: Publication) -> list[str]:
    """Removes what an earlier publication left, and leaves alone all that the user put there."""
    files, notes = made.pictures | made.site, []
    earlier = picture_paths(folder) + (site_paths(folder) if made.site else [])
    for name in set(earlier) - set(files):
        (folder / name).unlink()
    if made.site and _has_own_index(folder):
        files.pop(INDEX, None)
        notes.append(f"Your own {folder / INDEX} was kept. Remove it to get the site's index.")
    for name, content in files.items():
        write_file(folder / name, content)
    return notes


def picture_paths(folder: Path) -> list[str]:
    """The badge and charts that nerfwatch has written there."""
    return [path.name for path in folder.glob("*.svg") if path.read_bytes().startswith(_OUR_SVG)]


def site_paths(folder: Path) -> list[str]:
    """The files of a site that nerfwatch has written there."""
    names = [name for name in (STATUS, DAILY) if (folder / name).exists()]
    if is_our_page(folder / INDEX):
        names.append(INDEX)
    for path in folder.glob(f"{model.FOLDER}/*"):
        if _OF_A_MODEL.fullmatch(path.name):
            names.append(f"{model.FOLDER}/{path.name}")
    return names


def is_our_page(path: Path) -> bool:
    return path.is_file() and _OUR_PAGE in path.read_bytes()


def _has_own_index(folder: Path) -> bool:
    return (folder / INDEX).exists() and not is_our_page(folder / INDEX)
