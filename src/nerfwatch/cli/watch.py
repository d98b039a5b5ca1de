"""`init`, `design`, `lock` and `accept`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show_json, show_prose
from nerfwatch.errors import NerfwatchError
from nerfwatch.text import count

if TYPE_CHECKING:
    from nerfwatch.jobs.watch import Goal
    from nerfwatch.jobs.watch.prepare.steps import Terms

app = typer.Typer()

Cap = Annotated[float | None, option("The spend cap for this step. Default 5.", "USD")]
Watched = Annotated[str | None, option("Which watched model. Default: the first.", "MODEL")]
Dollars = Annotated[float | None, option("What a week may cost.", "USD")]
Tokens = Annotated[int | None, option("How many output tokens a week may use.", "N")]
Points = Annotated[float | None, option("What a week may use of a subscription's meter.", "N")]
Mde = Annotated[
    float | None, option("The smallest drop in accuracy to find within 10 days.", "POINTS")
]


def spending_terms(max_spend: float | None, prices: list[str] | None = None) -> "Terms":
    from nerfwatch.jobs.watch.prepare.steps import Terms
    from nerfwatch.study import split_prices, updated

    return updated(Terms(), max_spend=max_spend, price=split_prices(prices, 1)[0])


def _goal(
    dollars: float | None, tokens: int | None, points: float | None, mde: float | None
) -> "Goal | None":
    from nerfwatch.jobs.watch import Goal
    from nerfwatch.study import updated

    goal = updated(
        Goal(), weekly_dollars=dollars, weekly_tokens=tokens, weekly_points=points, mde=mde
    )
    if len(goal.given()) > 1:
        raise NerfwatchError(
            "Give only one of --weekly-dollars, --weekly-tokens, --weekly-points and --mde."
        )
    return goal if goal.given() else None


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The new study's folder.")],
    watch: Annotated[list[str], option("The model to watch. Repeatable.", "MODEL")],
    control: Annotated[str | None, option("A model that should not change.", "MODEL")] = None,
    questions: o.Questions = None,
    pool: Annotated[
        list[str] | None,
        option(
            "generated, probes (both by default), gpqa-diamond, mmlu-pro, aime or matharena. "
            "NAME=PATH reads a local copy. Repeatable.",
            "NAME",
        ),
    ] = None,
    grader: o.Grader = None,
    columns: o.Columns = None,
    judge: o.Judge = None,
    prices: o.Prices = None,
    effort: o.Effort = None,
    temperature: o.Temperature = None,
    max_tokens: o.MaxTokens = None,
    base_url: o.BaseUrl = None,
) -> None:
    """Make a study that watches one model or several."""
    from nerfwatch.jobs.watch.disclosures import unseen
    from nerfwatch.jobs.watch.prepare.create import create_study
    from nerfwatch.providers import Arm
    from nerfwatch.questions import has_key
    from nerfwatch.sampling import utc_now
    from nerfwatch.study import PROBES, Config, split_prices, updated

    if control in watch:
        raise NerfwatchError("--control names a model that is watched. Name another one.")
    if len(set(watch)) < len(watch):
        raise NerfwatchError("--watch names a model twice. Name each once.")
    names = [*watch, control] if control else watch
    shared = {"temperature": temperature, "max_tokens": max_tokens, "base_url": base_url}
    fallback, own_prices = split_prices(prices, len(names))
    arms = {
        name: updated(Arm(model=name), effort=effort, price=price, **shared)
        for name, price in zip(names, own_prices, strict=True)
    }
    config = updated(Config(), columns=columns, grader=grader, judge=judge, price=fallback)
    study = create_study(folder, config, arms, questions, utc_now(), pool or [], control)
    lines = [
        f"Made the study in {folder}. Nothing has been spent.",
        f"Back up {study.ledger.private}: it holds the questions, and git ignores it.",
        *unseen(study),
    ]
    thinking = [name for name, arm in study.config.arms.items() if arm.effort]
    if thinking and not effort:
        lines.append(
            f"Thinking is turned on for {', '.join(thinking)}, since its length is the quickest "
            "sign of a change."
        )
    own = study.questions(keyless=True) if questions else []
    if keyless := len(own) - sum(map(has_key, own)):
        lines.append(
            f"No answer is given for {count(keyless, 'question')}, so they cannot show accuracy."
        )
    lines.append("Next, in that folder: nerfwatch lock")
    if keyless < len(own) or set(study.watch.pools) - {PROBES}:
        lines.append("To pick the most telling questions first, run nerfwatch calibrate before it.")
    show_prose(*lines)


@app.command()
def design(
    weekly_dollars: Dollars = None,
    weekly_tokens: Tokens = None,
    weekly_points: Points = None,
    mde: Mde = None,
    max_spend: Cap = None,
    as_json: o.AsJson = False,
) -> None:
    """Show what a watch would cost, and how small a drop it would see."""
    from nerfwatch.jobs.watch.prepare.design import design_study

    goal = _goal(weekly_dollars, weekly_tokens, weekly_points, mde)
    found = design_study(o.open_study(), spending_terms(max_spend), goal)
    if as_json:
        show_json(found.as_json())
        return
    given = goal.given() if goal else {}
    options = "".join(f" --{name.replace('_', '-')} {value:.10g}" for name, value in given.items())
    show_prose(*found.sentences(), f"Next, to keep this plan: nerfwatch lock{options}")


@app.command()
def lock(
    weekly_dollars: Dollars = None,
    weekly_tokens: Tokens = None,
    weekly_points: Points = None,
    mde: Mde = None,
    max_spend: Annotated[
        float | None, option("The spend cap for setting the difficulty. Default 5.", "USD")
    ] = None,
    reason: Annotated[
        str | None, option("Why you are changing a watch that has run.", "TEXT")
    ] = None,
) -> None:
    """Fix the questions and the daily spend cap, and write the plan down."""
    from nerfwatch.jobs.watch import REGISTRATION
    from nerfwatch.jobs.watch.prepare.locking import lock_study

    goal = _goal(weekly_dollars, weekly_tokens, weekly_points, mde)
    locked = lock_study(o.open_study(), spending_terms(max_spend), reason, goal)
    panel = count(len(locked.lock.rates), "question")
    if locked.sentences:
        lines = [f"Locked {panel}, and wrote the plan to {REGISTRATION}.", *locked.sentences]
    else:
        lines = [f"Already locked, with {panel}. Nothing has changed."]
    for name, pins in locked.lock.pins.items():
        if version := pins.get("cli_version"):
            lines.append(
                f"Pinned {pins.get('model', name)} to Claude Code {version}. To keep that version "
                f"when yours updates: nerfwatch claude install {version}"
            )
    if anew := locked.new_baselines:
        lines.append(f"A new baseline starts with the next run, for {', '.join(anew)}.")
    show_prose(*lines, "Next: commit this folder to git, and then: nerfwatch run")


@app.command()
def accept(
    reason: o.Reason,
    arm: Annotated[str | None, option("Which model, where a study has several.", "MODEL")] = None,
) -> None:
    """Accept how a model now behaves, and start a new baseline. Reports say so."""
    from nerfwatch.jobs.watch import accept
    from nerfwatch.sampling import utc_now

    show_prose(
        f"On record, {accept(o.open_study(), reason, utc_now(), arm)}", "Next: nerfwatch run"
    )
