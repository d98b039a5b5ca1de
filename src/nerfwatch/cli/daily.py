"""`run`."""

from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import UNDECIDED, show

app = typer.Typer()


@app.command()
def run(
    override_meters: Annotated[
        str | None, option("Go on past a plan's meter limits. The reason goes on record.", "REASON")
    ] = None,
) -> None:
    """Ask today's panel. Running it again buys only what is missing."""
    from nerfwatch.sampling.estimate import money
    from nerfwatch.watch.daily import run_day

    day = run_day(o.open_study(), override=override_meters)
    if day.already_done:
        show(f"{day.day} is already done. Nothing was bought.")
        return
    show(f"{day.day}: {day.samples} of {day.planned} samples, {money(day.spend)}.")
    if not day.complete:
        show(f"{day.why_short} Run it again today to catch up.".lstrip())
        raise typer.Exit(UNDECIDED)
    show("Next: nerfwatch status")
