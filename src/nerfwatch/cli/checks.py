"""What a watch does before it starts: `calibrate`, `validate`, `audit` and `preflight`."""

from dataclasses import asdict
from typing import Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import FINE, UNDECIDED, show_json, show_prose
from nerfwatch.cli.watch import Cap, Watched, spending_terms
from nerfwatch.text import count, money

app = typer.Typer()


@app.command()
def calibrate(
    max_spend: Cap = None,
    plain: Annotated[
        bool, option("Ask every question 4 times, and 8 more if results vary.", name="--plain")
    ] = False,
    as_json: o.AsJson = False,
) -> None:
    """Find the questions that the model sometimes misses."""
    from nerfwatch.jobs.watch import namely
    from nerfwatch.jobs.watch.prepare import calibration

    found = calibration.calibrate(o.open_study(), spending_terms(max_spend), plain)
    if as_json:
        show_json(asdict(found))
        raise typer.Exit(FINE if found.finished else UNDECIDED)
    if found.finished and not found.samples:
        show_prose("No question has an answer key, so none can be calibrated. Next: nerfwatch lock")
        return
    lines = [
        f"{found.arm} sometimes misses {count(len(found.flaky), 'question')}. So far it has "
        f"always passed {len(found.always_right)}, and always failed {len(found.always_wrong)}. "
        f"It has no result on {len(found.not_screened)}."
    ]
    if memorised := found.likely_memorised:
        lines.append(f"It has likely memorised {len(memorised)}{namely(memorised)}.")
    if found.fresh_pass_rate is not None:
        lines.append(
            f"The ones that it sometimes misses passed {found.screening_pass_rate:.1f}% of the "
            f"time at first, and {found.fresh_pass_rate:.1f}% when asked again. The plan uses the "
            "second figure."
        )
    used = f"{found.samples:,} calls and {found.output_tokens:,} output tokens"
    lines.append(f"Calibration took {used}, and cost {money(found.spend)}.")
    panel = count(len(found.panel), "question")
    if found.finished:
        show_prose(*lines, f"It chose {panel}. Next: nerfwatch validate, or nerfwatch lock")
        return
    lines += [
        f"Not finished. {found.why_short}",
        "Next: nerfwatch calibrate again, with a higher --max-spend if the cap stopped it",
    ]
    if found.panel:
        lines.append(f"Or settle for the {panel} chosen so far: nerfwatch lock")
    show_prose(*lines)
    raise typer.Exit(UNDECIDED)


@app.command()
def validate(
    effort: Annotated[list[str] | None, option("An effort to try. Repeatable.", "LEVEL")] = None,
    sibling: Annotated[list[str] | None, option("A model to try. Repeatable.", "MODEL")] = None,
    repeats: Annotated[int, option("How often to ask each question. Default 4.", "N")] = 4,
    arm: Watched = None,
    max_spend: Cap = None,
    prices: o.Prices = None,
    as_json: o.AsJson = False,
    details: o.Details = False,
) -> None:
    """Test that the questions show a known change, and show none where there is none."""
    from nerfwatch.jobs.watch import disclosures, read_lock
    from nerfwatch.jobs.watch.prepare import validation

    study, terms = o.open_study(), spending_terms(max_spend, prices)
    found, spend = validation.validate(study, terms, effort or [], sibling or [], repeats, arm)
    if as_json:
        show_json(found.model_dump() | {"spend": spend})
    else:
        model = study.watch.model_named(arm)
        lines, blind_spots = disclosures.validation_of(study.ledger.runs(), None, model, details)
        lines += [f"Every report will say: {line}" for line in blind_spots]
        if len(study.watch.models) > 1:
            lines.insert(0, f"This is about {model} alone. For another model, add --arm MODEL.")
        if len(found.checks) == 1:
            lines.append("To try a known change, add --effort LEVEL or --sibling MODEL.")
        after = "preflight" if read_lock(study) else "lock"
        if found.verdict == "failed":
            after = "validate again, since up to 3 in 100 fail by chance"
        show_prose(*lines, f"It cost {money(spend)}. Next: nerfwatch {after}")
    raise typer.Exit(UNDECIDED if found.verdict == "failed" else FINE)


@app.command()
def audit(
    judge: Annotated[str | None, option("A model that reads each question.", "MODEL")] = None,
    max_spend: Cap = None,
    prices: o.Prices = None,
    as_json: o.AsJson = False,
) -> None:
    """Flag doubtful answer keys and ambiguous questions. None is changed."""
    from nerfwatch.jobs.watch import audit_sentences, read_lock
    from nerfwatch.jobs.watch.prepare.audit import audit

    study = o.open_study()
    found = audit(study, spending_terms(max_spend, prices), judge)
    if as_json:
        show_json(found.model_dump(exclude_unset=True))
        return
    show_prose(*audit_sentences(found))
    if found.review:
        show_prose(f"The judge's reasons are in {study.ledger.replies_path(found.review)}.")
    if found.suspect_keys or found.ambiguous:
        show_prose("Reports will give the verdict both with and without those questions.")
    show_prose(f"Next: nerfwatch {'status' if read_lock(study) else 'lock'}")


@app.command()
def preflight(as_json: o.AsJson = False) -> None:
    """Check that the study is ready to run by itself. It calls each model once."""
    from nerfwatch.jobs.watch.prepare.preflight import preflight
    from nerfwatch.sampling import utc_now

    checks = preflight(o.open_study(), utc_now)
    ready = all(check.passed for check in checks)
    if as_json:
        show_json({"ready": ready, "checks": list(map(asdict, checks))})
    else:
        show_prose(*(f"{'ok' if each.passed else 'FAILED'}: {each.detail}" for each in checks))
        step = "Next: nerfwatch schedule" if ready else "Fix what failed, and run this again."
        show_prose(f"{'Ready' if ready else 'Not ready'}. {step}")
    raise typer.Exit(FINE if ready else UNDECIDED)
