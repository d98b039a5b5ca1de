"""The `nerfwatch` command: parse, call, print. Commands import what they need when they run."""

import gc
import io
import os
import sys
from collections.abc import Callable
from functools import cache

import typer

from nerfwatch import __version__
from nerfwatch.cli import (
    checks,
    claude,
    compare,
    daily,
    demo,
    power,
    questions,
    records,
    report,
    status,
    verify,
    watch,
)
from nerfwatch.cli.help import Commands
from nerfwatch.cli.output import INTERRUPTED, USAGE
from nerfwatch.errors import NerfwatchError

app = typer.Typer(
    cls=Commands, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for commands in (demo, compare, verify, power, watch, checks, daily, status, report, records):
    app.add_typer(commands.app)
app.add_typer(questions.app, name="questions")
app.add_typer(claude.app, name="claude")


@app.callback(invoke_without_command=True)
def nerfwatch(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show it.")
) -> None:
    """Did this model get worse, or is that noise?"""
    if context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())


@cache
def _command() -> Callable[..., int | None]:
    return typer.main.get_command(app)


def program() -> None:
    """The process's entry point."""
    # The libraries make many objects that live to the end. Searching them for cycles, as they load
    # and again at exit, would take much of a short run.
    gc.set_threshold(50_000)
    # Polars would keep the memory that it has freed, while numpy asks the system for more.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return int(_command()(arguments, prog_name="nerfwatch", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("NERFWATCH_DEBUG"):
            raise
        from nerfwatch.providers import error_line

        if isinstance(error, typer.TyperException):
            error = NerfwatchError(f"{error.format_message()} See --help.")
        print(error_line(error), file=sys.stderr)
        # Never Python's own status 1: to a CI job, that would be a regression.
        return USAGE
