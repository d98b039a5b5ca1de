"""`run`, and what lets it happen by itself: `schedule`, `test-alert`, `unpack` and `salvage`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import UNDECIDED, show, show_prose
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.automation.schedule.proposal import Site

app = typer.Typer()
Commit = Annotated[bool, option("Commit the results, and nothing else.", name="--commit")]
Push = Annotated[bool, option("Pull first; commit and push the results.", name="--push")]


@app.command()
def run(
    override_meters: Annotated[
        str | None,
        option("Go past a subscription's meter limits, for this recorded reason.", "REASON"),
    ] = None,
    commit: Commit = False,
    push: Push = False,
    scheduled: Annotated[
        bool,
        option(
            "For a scheduler: ask only what is due at this hour, and keep a log.",
            name="--scheduled",
        ),
    ] = False,
    details: o.Details = False,
) -> None:
    """Ask today's questions. Running it again buys only what is missing."""
    from nerfwatch.automation.alerts.events import Wording
    from nerfwatch.automation.unattended import attend, ledger_here, log_output
    from nerfwatch.report.public import hider
    from nerfwatch.report.watch import text
    from nerfwatch.report.watch.terminal import day_lines

    ledger = ledger_here()
    if scheduled and not os.environ.get("GITHUB_ACTIONS"):
        log_output(ledger)
    wording = Wording(lambda status: hider([status.arm])(text.sentence(status)), text.incident_note)
    day = attend(
        ledger,
        wording,
        _refresh_report,
        commit=commit,
        push=push,
        scheduled=scheduled,
        override=override_meters,
    )
    if not any(model.bought for model in day.models):
        state = "is already done" if day.complete else "has no more calls due yet"
        show(f"The run of {day.day} {state}. Nothing was bought.")
        return
    show_prose(*day_lines(day, wording.verdict, details))
    # A finding is not a failure of the job, which may have a commit or a push still to make.
    if day.short:
        raise typer.Exit(UNDECIDED)
    show("Next: nerfwatch status" if day.complete else "The other questions are due later today.")


def _refresh_report() -> list[str]:
    """Rewrite a study's published report, if it has one. Gives the patterns of its files."""
    from nerfwatch.report.publish import DAILY, FOLDER, PATTERNS

    if not Path(FOLDER, DAILY).exists():
        return []
    _publish_site()
    return PATTERNS


def _publish_site() -> None:
    from nerfwatch.report.publish import of_study, publish
    from nerfwatch.report.subject import Wanted
    from nerfwatch.sampling import utc_now

    study = o.open_study()
    first, *others = study.watch.models
    made = of_study(study, utc_now().date(), Wanted(arm=None if others else first))
    show(*publish(study.root, made))


def _site() -> "Site":
    from nerfwatch.automation.schedule.proposal import Site
    from nerfwatch.report.publish import FOLDER

    return Site(FOLDER, _publish_site)


@app.command()
def schedule(
    scheduler: Annotated[
        str | None,
        option("cron, launchd, windows or github. Default: this system's.", "NAME", "--with"),
    ] = None,
    commit: Commit = False,
    push: Push = False,
    variables: Annotated[
        list[str] | None, option("One more variable for the job. Repeatable.", "NAME", "--env")
    ] = None,
    source: Annotated[
        str | None, option("Where the workflow installs nerfwatch from.", "URL|PATH")
    ] = None,
    pages: Annotated[
        bool, option("With github: deploy the site to GitHub Pages.", name="--pages")
    ] = False,
    remove: Annotated[bool, option("Remove the job.", name="--remove")] = False,
    yes: Annotated[bool, option("Go ahead without asking.", name="--yes")] = False,
) -> None:
    """Make each day's run happen by itself. Shows what it would install, and asks."""
    from nerfwatch.automation.schedule.proposal import propose, propose_removal, scheduler_named
    from nerfwatch.automation.unattended import ledger_here

    name = scheduler_named(scheduler)
    if remove:
        proposal = propose_removal(ledger_here(), name)
    else:
        proposal = propose(
            o.open_study(),
            name,
            commit=commit,
            push=push,
            source=source,
            variables=variables or (),
            site=_site() if pages else None,
        )
    if not proposal.changes:
        show(f"This study has no {name} job. For another scheduler's, add --with NAME.")
        return
    for change in proposal.changes:
        show(change.what, *(f"    {line.expandtabs(2)}" for line in change.content.splitlines()))
    show(*proposal.notes)
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    if not (yes or (on_terminal and typer.confirm("Go ahead?"))):
        show("Nothing was changed. To go ahead, add --yes.")
        return
    for change in proposal.changes:
        change.apply()
    show("Done.", *proposal.next_steps)


@app.command()
def test_alert() -> None:
    """Send a test alert to each Apprise URL in NERFWATCH_ALERTS."""
    from nerfwatch.automation.alerts.sending import send_test
    from nerfwatch.automation.environment import load_variables
    from nerfwatch.ledger import Ledger

    load_variables(Ledger(Path()))
    reached = send_test()
    show(*(f"Sent to {destination}." for destination in reached if reached[destination]))
    if failed := [str(destination) for destination in reached if not reached[destination]]:
        raise NerfwatchError(f"The alert did not reach {' or '.join(failed)}. Check the URL.")


@app.command()
def unpack(
    files: Annotated[list[Path], typer.Argument(help="The .enc files of a workflow's artifacts.")],
) -> None:
    """Add the replies that a workflow bought to this copy of the study."""
    from nerfwatch.automation.encrypted import unpack_replies
    from nerfwatch.automation.unattended import ledger_here

    show(f"Added {sum(unpack_replies(ledger_here(), file) for file in files):,} replies.")


@app.command(hidden=True)
def salvage(replies: Path) -> None:
    """A workflow's last step: push the results, and encrypt the replies into a file."""
    from nerfwatch.automation import unattended

    unattended.salvage(unattended.ledger_here(), replies)
