"""`power`."""

from dataclasses import asdict
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show_json, show_prose, show_table
from nerfwatch.cli.watch import Watched
from nerfwatch.errors import NerfwatchError

app = typer.Typer()


@app.command()
def power(
    n: Annotated[int | None, option("How many questions.", "N")] = None,
    discordant: Annotated[
        float, option("The share of questions on which two models disagree.", "SHARE")
    ] = 0.2,
    watch: Annotated[bool, option("For a watch. The default in a study.", name="--watch")] = False,
    arm: Watched = None,
    as_json: o.AsJson = False,
) -> None:
    """Say how small a drop a comparison can see, or which changes a watch can."""
    from nerfwatch.stats.power import power

    if arm and n is not None:
        raise NerfwatchError("--arm goes by a watch's own questions. Leave out --n.")
    if watch or n is None:
        _watch_power(n, arm, as_json)
        return
    result = power(n, discordant)
    if as_json:
        show_json(asdict(result))
        return
    show_prose(
        f"One pass over {n} questions catches a drop of {result.mde:.2f} points 80% of the time.",
        f"That assumes that the two models differ on {discordant:.0%} of the questions (set this "
        "with --discordant). When one pass does not decide, compare asks again, and then sees "
        "smaller drops.",
    )
    show_table(
        ["drop (points)", "caught", "questions to catch it 80% of the time"],
        ([f"{p.drop:g}", f"{p.chance:.0%}", p.questions_needed] for p in result.curve),
    )


def _watch_power(n: int | None, arm: str | None, as_json: bool) -> None:
    from nerfwatch.jobs.watch.disclosures import PROBES_ONLY
    from nerfwatch.jobs.watch.prepare.power import panel_power
    from nerfwatch.report.wording import number
    from nerfwatch.verdicts.watch import POWER_DAYS, POWER_START, watch_power

    if n is not None:
        catches, fitted = watch_power(n), False
    elif (study := o.open_study()).config.watch:
        arm = study.watch.model_named(arm)
        catches, fitted = panel_power(study, arm)
    else:
        raise NerfwatchError("Say how many questions with --n N, or go to a watch's folder.")
    if as_json:
        changes = list(map(asdict, catches))
        basis = {"simulated": True, "fitted": fitted, "arm": arm if fitted else None}
        show_json(basis | {"changes": changes})
        return
    if not catches:
        show_prose(PROBES_ONLY, "To try it on another model: nerfwatch validate --sibling MODEL")
        return
    source = f"the samples of {arm}" if fitted else "typical questions, not measured ones"
    show_prose(
        f"Simulated from {source}. Each change begins on day {POWER_START} of {POWER_DAYS}, and "
        f"was tried {catches[0].series} times."
    )
    show_table(
        ["change", "caught", "typical days to catch it"],
        ([each.change, f"{each.caught:.0%}", number(each.median_days, "g")] for each in catches),
    )
    show_prose("Caught means called changed. A single odd day is reported as an incident instead.")
