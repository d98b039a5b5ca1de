"""`claude login` and `claude install`."""

from typing import Annotated

import typer

from nerfwatch.cli.output import show

app = typer.Typer(help="Set up Claude Code for the provider claudecode/MODEL.")


@app.command()
def login() -> None:
    """Give nerfwatch a login of its own, apart from your everyday one."""
    from nerfwatch.providers import claudecode

    claudecode.login()
    show("Signed in. Next: nerfwatch init DIR --watch claudecode/opus")


@app.command()
def install(
    version: Annotated[str | None, typer.Argument(help="Default: the newest.")] = None,
) -> None:
    """Install a private copy of the CLI, so that your everyday one can keep updating."""
    from nerfwatch.providers import claudecode

    show(f"Installed {claudecode.install(version)}. A study that pins this version now uses it.")
