"""Showing verdicts: a comparison's, and `status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import FINE, UNDECIDED, exit_status, show, show_json

if TYPE_CHECKING:
    from nerfwatch.gate.result import Gate

app = typer.Typer()


def show_gate(
    gate: "Gate", as_json: bool = False, markdown: Path | None = None, junit: Path | None = None
) -> int:
    from nerfwatch.report.compare_text import notes, sentence
    from nerfwatch.sampling.estimate import money

    worst = gate.worst
    if as_json:
        show_json(gate.as_json())
        return exit_status(worst.verdict)
    for result in gate.results:
        show(sentence(result), *notes(result))
    show(*gate.notes, *(f"On record, {deviation}" for deviation in gate.deviations))
    show(f"{worst.calls} calls" + ("." if worst.spend is None else f", {money(worst.spend)}."))
    return exit_status(worst.verdict)


@app.command()
def status(
    arm: Annotated[str | None, option("The arm to judge.", "ARM")] = None,
    control: Annotated[str | None, option("The control arm, with --from.", "ARM")] = None,
    sources: o.From = None,
    as_json: o.AsJson = False,
) -> None:
    """Say whether the watched model has changed."""
    from nerfwatch.report.watch_text import notes, sentence
    from nerfwatch.sampling.job import utc_now
    from nerfwatch.watch.status import files_status, study_status

    if sources:
        found = files_status(sources, arm, control)
    else:
        found = study_status(o.open_study(), utc_now().date(), arm)
    if as_json:
        show_json(found.as_json())
    else:
        if found.stale:
            show(f"Stopped: the last run was {found.days_since_run} days ago. Until then:")
        if found.status:
            show(sentence(found.status), *notes(found.status))
        else:
            show("Collecting: there are no samples yet. Next: nerfwatch run")
        show(*(f"On record, {deviation}" for deviation in found.deviations))
    code = exit_status(found.verdict)
    raise typer.Exit(UNDECIDED if found.stale and code == FINE else code)
