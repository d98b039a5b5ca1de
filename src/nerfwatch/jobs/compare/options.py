"""From a comparison's options, named as on the command line, to a study and its arms."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.compare.plan import rule_of
from nerfwatch.providers import Arm, scrubber
from nerfwatch.providers.program import FUNCTION
from nerfwatch.study import Study, read_prompt, split_prices, updated
from nerfwatch.text import numbered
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
    study = study_under(names, given)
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
        labels = ["baseline", *numbered("candidate", len(names) - 1)]
    return study, dict(zip(labels, arms, strict=True))


def study_under(names: Sequence[str], given: Given) -> Study:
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
