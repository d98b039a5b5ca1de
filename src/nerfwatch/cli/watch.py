"""`init`, `lock`, `run` and `status`."""

from pathlib import Path
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import FINE, UNDECIDED, exit_status, show, show_json
from nerfwatch.errors import NerfwatchError

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The new study's folder.")],
    watch: Annotated[str, option("The model to watch.", "MODEL")],
    control: Annotated[str | None, option("A model that should not change.", "MODEL")] = None,
    questions: o.Questions = None,
    grader: o.Grader = None,
    columns: o.Columns = None,
    judge: o.Judge = None,
    prices: o.Prices = None,
    effort: o.Effort = None,
    temperature: o.Temperature = None,
    max_tokens: o.MaxTokens = None,
    base_url: o.BaseUrl = None,
) -> None:
    """Make a study that watches a model."""
    from nerfwatch.providers.arm import Arm
    from nerfwatch.sampling.job import utc_now
    from nerfwatch.study.config import Config, updated
    from nerfwatch.watch.create import create_study

    if questions is None:
        raise NerfwatchError("Name the questions with --questions FILE.")
    if control == watch:
        raise NerfwatchError("--control must be another model than --watch.")
    names = [name for name in (watch, control) if name]
    shared = {"temperature": temperature, "max_tokens": max_tokens, "base_url": base_url}
    fallback, own_prices = o.split_prices(prices, len(names))
    arms = {
        name: updated(Arm(model=name), effort=effort, price=price, **shared)
        for name, price in zip(names, own_prices, strict=True)
    }
    config = updated(Config(), columns=columns, grader=grader, judge=judge, price=fallback)
    create_study(folder, config, arms, questions, utc_now())
    show(f"Made the study {folder}. Next, in that folder: nerfwatch lock")


@app.command()
def lock(
    reason: Annotated[str | None, option("Why a running study changes.", "TEXT")] = None,
) -> None:
    """Freeze the panel and its daily cap."""
    from nerfwatch.sampling.estimate import money
    from nerfwatch.sampling.job import utc_now
    from nerfwatch.watch.locking import lock_study

    locked = lock_study(o.open_study(), utc_now(), reason)
    show(
        f"Locked {len(locked.lock.rates)} questions (SHA-256 {locked.lock.panel[:12]}). A day's "
        f"{locked.daily.calls} calls should cost about {money(locked.daily.expected.dollars)}, "
        f"and are capped at {money(locked.lock.max_spend)}.",
        *(["A new baseline starts with the next run."] if locked.new_baseline else []),
        "Next: nerfwatch run",
    )


@app.command()
def run() -> None:
    """Ask today's panel. Running it again buys only what is missing."""
    from nerfwatch.sampling.estimate import money
    from nerfwatch.watch.daily import run_day

    day = run_day(o.open_study())
    if day.already_done:
        show(f"{day.day} is already done. Nothing was bought.")
        return
    show(f"{day.day}: {day.samples} of {day.planned} samples, {money(day.spend)}.")
    if not day.complete:
        show(f"{day.why_short} Run it again today to catch up.".lstrip())
        raise typer.Exit(UNDECIDED)
    show("Next: nerfwatch status")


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
