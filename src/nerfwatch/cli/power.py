"""`power`."""

from dataclasses import asdict
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show, show_json, show_table
from nerfwatch.errors import NerfwatchError

app = typer.Typer()


@app.command()
def power(
    n: Annotated[int | None, option("How many questions.", "N")] = None,
    discordant: Annotated[float, option("The share on which two arms disagree.", "SHARE")] = 0.2,
    as_json: o.AsJson = False,
) -> None:
    """Say how small a drop a comparison can see."""
    from nerfwatch.stats.power import power

    if n is None:
        raise NerfwatchError("Say how many questions with --n N.")
    result = power(n, discordant)
    if as_json:
        show_json(asdict(result))
        return
    show(
        f"With {n} questions and {discordant:.0%} of answers disagreeing, a drop of "
        f"{result.mde:.2f} points is caught 80% of the time."
    )
    show_table(
        ["drop (points)", "caught", "questions to catch it 80% of the time"],
        ([f"{p.drop:g}", f"{p.chance:.0%}", p.questions_needed] for p in result.curve),
    )
