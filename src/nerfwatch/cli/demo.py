"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from nerfwatch.cli.options import option

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, option("Where its ledger goes.", "DIR", "--out")] = Path(
        "nerfwatch-demo"
    ),
) -> None:
    """Compare a small open model with a quantised copy of itself. Needs no key."""
    from nerfwatch.cli.output import show
    from nerfwatch.cli.verdicts import show_gate
    from nerfwatch.demo.comparison import run_demo

    show_gate(run_demo(folder))
    show(f"The study is in {folder}. There, try: nerfwatch reproduce")
