"""Commands on the ledger: list, check, put on record, grade again and export."""

from pathlib import Path
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.compare import Output, show_compared
from nerfwatch.cli.output import UNDECIDED, show, show_table
from nerfwatch.errors import NerfwatchError
from nerfwatch.text import count, money

_NO_LEDGER = "This folder has no ledger. Go to where the study or comparison ran."
app = typer.Typer()


@app.command()
def runs() -> None:
    """List the runs made in this folder, with their cost and verdict."""
    from nerfwatch.records import StoredVerdict
    from nerfwatch.study import standing_ids

    found = o.open_study().ledger.runs()
    if not found:
        show("Nothing has run in this folder yet.")
        return
    kept = standing_ids(found)
    continued = {run.header.continues for run in found}
    rows = []
    for run in found:
        state = "sealed" if run.sealed else "open"
        if run.id not in kept:
            state = "continued" if run.id in continued else "withdrawn"
        stored = run.verdict(StoredVerdict)
        rows.append([run.id, state, money(run.spend), stored.verdict if stored else ""])
    show_table(["run", "state", "spend", "verdict"], rows)


@app.command()
def reproduce() -> None:
    """Check the stored verdicts and the published site against the samples. Free."""
    from nerfwatch.jobs.reproduce import rederived
    from nerfwatch.jobs.watch import broken_record, read_lock, registration_order
    from nerfwatch.ledger import deviations
    from nerfwatch.report.reproduce import check_published

    study = o.open_study()
    if not (found := study.ledger.runs(every_line=True)):
        raise NerfwatchError(_NO_LEDGER)
    for run, stored, why_not in rederived(found):
        how = f"not re-derived, since {why_not}" if why_not else "reproduced bit for bit."
        show(f"Run {run.id}: {stored.verdict}, {how}")
    show(f"The ledger is intact: {count(len(found), 'run')}.")
    show(*(f"On record, {deviation}" for deviation in deviations(found)))
    lock = read_lock(study)
    if problem := broken_record(study, lock, found):
        raise NerfwatchError(problem)
    if lock:
        show(registration_order(study.root, found))
    findings = check_published(study, found)
    show(*(each.text for each in findings))
    if not all(each.checked for each in findings):
        raise typer.Exit(UNDECIDED)


@app.command()
def deviation(
    what: Annotated[str, typer.Argument(help="What departed from the plan.")], reason: o.Reason
) -> None:
    """Record a departure from the study's plan. Every later report mentions it."""
    from nerfwatch.sampling import utc_now
    from nerfwatch.study import record_deviation

    what = " ".join(what.split()).rstrip(".") + "."
    show(f"On record, {record_deviation(o.open_study(), what, reason, utc_now())}")


@app.command()
def withdraw(
    run: Annotated[str, typer.Argument(help='The run\'s id or number, or "last".')],
    reason: o.Reason,
) -> None:
    """Take a pilot or damaged run out of the analysis. Every later report mentions it."""
    from nerfwatch.sampling import utc_now
    from nerfwatch.study import withdraw

    show(f"On record, {withdraw(o.open_study(), run, reason, utc_now())}")


@app.command()
def regrade(
    reason: o.Reason,
    questions: o.Questions = None,
    grader: o.Grader = None,
    columns: o.Columns = None,
    details: o.Details = False,
    as_json: o.AsJson = False,
) -> None:
    """Grade the latest comparison's replies again, with a better grader or keys. Free."""
    from nerfwatch.jobs.compare import regrade_latest
    from nerfwatch.sampling import utc_now

    file = str(questions) if questions else None
    study = o.open_study(questions=file, grader=grader, columns=columns)
    show_compared(
        regrade_latest(study, reason, utc_now()), Output(details=details, as_json=as_json)
    )


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="A .csv, .parquet or .eval file.")],
    sources: o.From = None,
) -> None:
    """Write the samples of the watch, or of the latest comparison, for other tools."""
    from nerfwatch.interchange import export, read_many
    from nerfwatch.jobs.watch import whole_history
    from nerfwatch.ledger import standing

    if sources:
        if out.resolve() in [path.resolve() for path in sources]:
            raise NerfwatchError(f"{out} is one of the files to read. Export under another name.")
        samples = read_many(sources)
    elif runs := o.open_study().ledger.runs():
        samples = whole_history(runs) if standing(runs, "watch") else read_many([Path()])
    else:
        raise NerfwatchError(_NO_LEDGER)
    show(*(f"Wrote {path}." for path in export(samples, out)))
