"""`status` and `check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import can_draw, exit_status, show_json, show_parts, show_prose
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.jobs.watch import StudyStatus

app = typer.Typer()


@app.command()
def status(
    arm: Annotated[str | None, option("Only this model.", "MODEL")] = None,
    control: Annotated[str | None, option("The control model, with --from.", "MODEL")] = None,
    sources: o.From = None,
    as_json: o.AsJson = False,
    details: o.Details = False,
) -> None:
    """Say whether the watched model has changed."""
    from nerfwatch.jobs.watch import files_status, study_status
    from nerfwatch.report.watch.summary import tone
    from nerfwatch.sampling import utc_now

    if sources:
        found = files_status(sources, arm, control)
    elif control:
        raise NerfwatchError(
            "--control goes with --from. A study names its control in nerfwatch.toml."
        )
    else:
        found = study_status(o.open_study(), utc_now().date(), arm)
    if as_json:
        show_json(found.as_json())
    else:
        show_status(found, details)
    raise typer.Exit(exit_status(tone(found)))


def show_status(found: "StudyStatus", details: bool = False) -> None:
    from nerfwatch.report.watch import summary
    from nerfwatch.report.watch.terminal import in_brief, in_full

    below = in_full if details else in_brief
    show_prose(summary.headline(found), tone=summary.tone(found))
    show_parts(*below(found, can_draw(summary.BLOCKS)))


@app.command()
def check(
    arm: Annotated[str | None, option("Only this model.", "MODEL")] = None,
    max_spend: Annotated[
        float | None, option("The spend cap. Default: the daily cap.", "USD")
    ] = None,
    as_json: o.AsJson = False,
    details: o.Details = False,
) -> None:
    """Ask the watched model some questions, and say whether it is different right now."""
    from nerfwatch.automation.environment import load_variables
    from nerfwatch.cli.watch import spending_terms
    from nerfwatch.jobs.watch import check_study
    from nerfwatch.report.watch.terminal import check_lines
    from nerfwatch.report.wording import tone_of

    study, terms = o.open_study(), spending_terms(max_spend)
    load_variables(study.ledger)
    found = check_study(study, terms.clock, arm, max_spend)
    if as_json:
        totals = {
            "calls": sum(each.calls for each in found),
            "spend": sum(each.spend for each in found),
            "arms": [each.as_json() for each in found],
        }
        show_json(found[0].as_json() | totals)
    else:
        for line, each in zip(check_lines(found, details), found, strict=False):
            show_prose(line, tone=tone_of(each.verdict))
        if found[0].verdict == "unusual":
            show_prose("Next: nerfwatch status after the next run, to see whether this lasts.")
    raise typer.Exit(exit_status(tone_of(found[0].verdict)))
