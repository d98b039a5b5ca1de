"""`report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show, show_prose
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import write_file

if TYPE_CHECKING:
    from nerfwatch.report.page import Page

REPORT = "report.html"
app = typer.Typer()


@app.command()
def report(
    out: Annotated[
        Path | None, option(f"The file to write. Default {REPORT}.", "FILE.html")
    ] = None,
    sources: o.From = None,
    arm: Annotated[str | None, option("Report on the watch of this model.", "MODEL")] = None,
    control: Annotated[str | None, option("The control model, with --from.", "MODEL")] = None,
    baseline: Annotated[
        str | None, option("Report on a comparison with this baseline.", "MODEL")
    ] = None,
    candidate: Annotated[
        list[str] | None, option("A candidate in it. Repeatable.", "MODEL")
    ] = None,
    private: Annotated[bool, option("Include questions and replies.", name="--private")] = False,
    publish: Annotated[
        bool,
        option("Also write a site in report/, and a summary in README.md.", name="--publish"),
    ] = False,
) -> None:
    """Write an HTML report of the watch, or of the latest comparison or verification."""
    from nerfwatch.report import publish as published
    from nerfwatch.report.subject import Wanted, files_report, study_report
    from nerfwatch.report.wording import SIMULATED
    from nerfwatch.sampling import utc_now

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise NerfwatchError(f"{out}: a report is HTML. End its name in .html.")
    if private and publish:
        raise NerfwatchError("A private report is not for publishing. Drop --private or --publish.")
    study, wanted = o.open_study(), Wanted(arm, control, baseline, candidate or (), private)
    publication = None
    if sources:
        made = files_report(study, sources, wanted)
        publication = published.of_files(made) if publish else None
    elif publish:
        publication = published.of_study(study, utc_now().date(), wanted)
        made = publication.report
    else:
        made = study_report(study, utc_now().date(), wanted)
    show_prose(made.page.headline or made.page.sentence, tone=made.page.tone)
    if made.page.simulated:
        show_prose(SIMULATED)
    if made.guess:
        show_prose(made.guess)
    if private and not out:
        # Git ignores that folder, so the text cannot be committed by accident.
        study.ledger.prepare()
        out = study.ledger.private / REPORT
    if publication is None:
        write_report(out or Path(REPORT), made.page)
        return
    write_file(out or Path(REPORT), publication.html)
    show(f"The report is in {out or REPORT}", *published.publish(study.root, publication))
    show(f"Rewrote {published.FOLDER}/ and the summary in {published.README}.")
    if made.watch:
        show(f"The site begins at {published.FOLDER}/{published.INDEX}")


def write_report(path: Path, page: "Page") -> None:
    from nerfwatch.report.render import html

    write_file(path, html(page))
    show(f"The {'private ' if page.private else ''}report is in {path}")
