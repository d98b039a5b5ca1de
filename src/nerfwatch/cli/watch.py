"""`init` and `lock`."""

from pathlib import Path
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show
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
    from nerfwatch.sampling.budget import Amount
    from nerfwatch.sampling.job import utc_now
    from nerfwatch.watch.locking import lock_study

    locked = lock_study(o.open_study(), utc_now(), reason)
    words = locked.daily.in_words
    show(
        f"Locked {len(locked.lock.rates)} questions (SHA-256 {locked.lock.panel[:12]}). A day's "
        f"{locked.daily.calls} calls should cost about {words(locked.daily.expected)}, "
        f"and are capped at {words(Amount(locked.lock.max_spend, locked.lock.plan_tokens))}.",
        *(
            f"Pinned {pins.get('model', name)} to Claude Code {version}. To keep it while "
            f"yours updates: nerfwatch claude install {version}"
            for name, pins in locked.lock.pins.items()
            if (version := pins.get("cli_version"))
        ),
        *(["A new baseline starts with the next run."] if locked.new_baseline else []),
        "Next: nerfwatch run",
    )
