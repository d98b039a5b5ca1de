"""From a comparison's options, named as on the command line, to a study, arms and a verdict."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.compare.comparison import run_comparison
from nerfwatch.jobs.compare.plan import rule_of
from nerfwatch.jobs.compare.ref import at_ref
from nerfwatch.jobs.compare.result import Compared, compared_of_files
from nerfwatch.providers import Arm, scrubber
from nerfwatch.providers.given import FUNCTION
from nerfwatch.study import Study, read_prompt, split_prices, updated
from nerfwatch.verdicts.compare import Terms

Given = Mapping[str, Any]  # An option that was not given is missing or None.
_STUDY = ("questions", "grader", "columns", "judge")
_LIMITS = ("timeout", "max_cost", "max_latency", "concurrency")
_RULE = ("rule", "max_drop", "max_cost_increase", "max_latency_increase", "max_rounds")
_COMPARE = (*_RULE, "max_spend", "repeats", "seed")
_ARMS = ("effort", "base_url", "max_tokens", "temperature")
_ONE_SIDE = ("prompt", "system", "effort", "url", "source")
_SIDES = [f"{side}_{name}" for side in ("baseline", "candidate") for name in _ONE_SIDE]
_OTHERS = ("price", "stored", "baseline_ref", "baseline_gate", "from_", "metric", "scale")
OPTIONS = (*_STUDY, *_LIMITS, *_COMPARE, *_ARMS, *_SIDES, *_OTHERS)


def compare_as_given(
    names: Sequence[str], given: Given, interrupted: Event | None = None
) -> Compared:
    """Compare the first of `names` with the others, from result files or by asking them."""
    require_candidate(names)
    if given.get("from_") and not (given.get("stored") or given.get("baseline_ref")):
        return _compare_files(names, given)
    stored = Path(given["stored"]) if given.get("stored") else None
    with at_ref(names, given, study_and_arms) as (study, arms, notes):
        compared = run_comparison(study, arms, stored, interrupted=interrupted)
    return replace(compared, notes=[*notes, *compared.notes])


def _compare_files(names: Sequence[str], given: Given) -> Compared:
    """A limit that cannot be checked is refused, since a pass would seem to vouch for it."""
    for what in ("cost", "latency"):
        if given.get(f"max_{what}") is not None:
            raise NerfwatchError(
                f"--max-{what} applies while replies are graded, so not to --from files. "
                f"Use --max-{what}-increase."
            )
    files = list(map(Path, given["from_"]))
    compared = compared_of_files(_study(names, given).config.compare, files, names)
    arms = [arm for each in compared.results for arm in (each.baseline_arm, each.candidate_arm)]
    unpriced = [arm.name for arm in arms if arm.scored and arm.mean_cost is None]
    if unpriced and given.get("max_cost_increase") is not None:
        raise NerfwatchError(
            f"The files have no costs for {unpriced[0]}, so --max-cost-increase cannot be checked. "
            "Add a cost column, or leave the option out."
        )
    return compared


def require_candidate(names: Sequence[str]) -> None:
    if len(names) < 2:
        raise NerfwatchError("Name a baseline and at least one candidate.")


def study_and_arms(names: Sequence[str], given: Given) -> tuple[Study, dict[str, Arm]]:
    """The study in this folder under the options, and the arms to call, by label."""
    if given.get("from_"):
        raise NerfwatchError(
            "--from only reads result files. Use it with compare, and without --stored or "
            "--baseline-ref."
        )
    if given.get("scale"):
        raise NerfwatchError("--scale is only for --from files. A grader's scores go from 0 to 1.")
    study = _study(names, given)
    if not study.config.questions and all(map(os.path.isfile, names)):
        raise NerfwatchError("To compare result files, also give each with --from FILE.")
    baseline, candidate = _side("baseline", given), _side("candidate", given)
    _, prices = split_prices(given.get("price"), len(names))
    arms = [
        updated(study.arm(name), price=price, **(candidate if place else baseline))
        for place, (name, price) in enumerate(zip(names, prices, strict=True))
    ]
    labels = [label.removeprefix(FUNCTION) for label in map(scrubber(arms), names)]
    if len(set(labels)) < len(labels):
        numbered = [f"candidate {i}" for i in range(1, len(names))]
        labels = ["baseline", *(numbered if len(numbered) > 1 else ["candidate"])]
    return study, dict(zip(labels, arms, strict=True))


def _study(names: Sequence[str], given: Given) -> Study:
    price, _ = split_prices(given.get("price"), len(names))
    study = Study.open()
    limits = updated(study.config.limits, **_among(given, _LIMITS))
    scores = {"metrics": given.get("metric") or None, "scale": _scale(given.get("scale"))}
    table = updated(study.config.compare, **_among(given, _COMPARE), **scores)
    Terms(**rule_of(table).model_dump())  # Refused before a run is opened.
    texts = {name: str(value) for name, value in _among(given, _STUDY).items()}
    config = updated(study.config, limits=limits, compare=table, price=price, **texts)
    return replace(study, config=config)


def _scale(text: str | None) -> list[str] | None:
    if text is not None and text.count(",") != 1:
        raise NerfwatchError("--scale takes the lowest and the highest score, such as 1,10.")
    return None if text is None else text.split(",")


def _side(side: str, given: Given) -> dict[str, Any]:
    """The settings of the baseline, or of every candidate. Its own options come first."""
    settings = _among(given, _ARMS)
    for option, setting in {"effort": "effort", "url": "base_url", "source": "sources"}.items():
        if value := given.get(f"{side}_{option}"):
            settings[setting] = value
    for text in ("prompt", "system"):
        if file := given.get(f"{side}_{text}"):
            settings[text] = read_prompt(Path(file))
    return settings


def _among(given: Given, names: Sequence[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if given.get(name) is not None}
