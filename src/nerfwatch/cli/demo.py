"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from nerfwatch.cli.compare import Output, show_compared
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show
from nerfwatch.cli.report import REPORT, write_report
from nerfwatch.cli.status import show_status
from nerfwatch.cli.verify import Output as VerifyOutput
from nerfwatch.cli.verify import show_verified
from nerfwatch.errors import NerfwatchError

app = typer.Typer()


@app.command()
def demo(
    watch: Annotated[
        bool, option("Show a watch of four simulated models instead.", name="--watch")
    ] = False,
    verify: Annotated[
        bool, option("Show verify on the same small model instead.", name="--verify")
    ] = False,
    folder: Annotated[Path, option("The folder for its files.", "DIR", "--out")] = Path(
        "nerfwatch-demo"
    ),
) -> None:
    """Compare a small open model with a quantised copy of itself. Needs no key."""
    if watch and verify:
        raise NerfwatchError("--watch and --verify are two demos. Give one of them.")
    if verify:
        _verify(folder / "verify")
    elif watch:
        _watch(folder)
    else:
        _compare(folder)


def _compare(folder: Path) -> None:
    from nerfwatch.demo.local_runs import run_compare_demo
    from nerfwatch.report.compare.page import compare_page

    compared = run_compare_demo(folder)
    show_compared(compared, Output())
    write_report(folder / REPORT, compare_page(compared))
    show(f"To read the replies: cd {folder}, then nerfwatch report --private")


def _verify(folder: Path) -> None:
    from nerfwatch.demo.local_runs import run_verify_demo
    from nerfwatch.report.verify.page import verify_page

    verified = run_verify_demo(folder)
    show_verified(verified, VerifyOutput())
    write_report(folder / REPORT, verify_page(verified))
    show(f"To check the verdict again offline: cd {folder}, then nerfwatch reproduce")


def _watch(folder: Path) -> None:
    from nerfwatch.demo.watch import TRUTH, simulated_watch
    from nerfwatch.interchange import export
    from nerfwatch.jobs.subject import Subject
    from nerfwatch.jobs.watch import files_status
    from nerfwatch.report.publish import FOLDER, INDEX, of_files, write_folder
    from nerfwatch.report.subject import report_of

    found = files_status(export(simulated_watch(), folder / "simulated.csv"), None, None)
    show_status(found)
    made = of_files(report_of(Subject(found)))
    show("", TRUTH, *write_folder(folder / FOLDER, made))
    write_report(folder / REPORT, made.report.page)
    show(f"Open the site: {folder / FOLDER / INDEX}")
