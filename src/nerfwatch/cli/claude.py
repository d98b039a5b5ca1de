"""`claude login` and `claude install`."""

from typing import Annotated

import typer

from nerfwatch.cli.output import show

app = typer.Typer(help="Set up Claude Code for the provider claudecode/MODEL.")


@app.command()
def login() -> None:
    """Sign in to Claude for nerfwatch. Your everyday login is left alone."""
    from nerfwatch.providers import claudecode

    claudecode.login()
    show("Signed in. Next: nerfwatch init DIR --watch claudecode/opus")


@app.command()
def install(
    version: Annotated[str | None, typer.Argument(help="Default: the newest.")] = None,
) -> None:
    """Install a copy of Claude Code that never updates. Your everyday one still does."""
    from nerfwatch.providers import claudecode

    show(f"Installed {claudecode.install(version)}. A study that pins this version now uses it.")
