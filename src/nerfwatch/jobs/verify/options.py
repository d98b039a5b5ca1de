"""From a verification's options, named as on the command line, to a study and its arms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import Arm, scrubber
from nerfwatch.study import CompareTable, Study, split_prices, updated

_ARMS = ("effort", "max_tokens", "temperature")


def study_and_arms(
    names: Sequence[str], given: Mapping[str, Any], has_reference: bool
) -> tuple[Study, dict[str, Arm], float]:
    """The study in this folder under the options, the arms to call by label, and the cap."""
    if given["reference_url"] and not has_reference:
        raise NerfwatchError("With a stored reference, only suspects are asked. Use --suspect-url.")
    price, prices = split_prices(given["price"], len(names))
    study = Study.open()
    limits = updated(
        study.config.limits, concurrency=given["concurrency"], timeout=given["timeout"]
    )
    config = updated(study.config, limits=limits, price=price, columns=given["columns"])
    # A study's own questions are for its other jobs. Only the option replaces the probes.
    questions = given["questions"] and str(given["questions"])
    study = replace(study, config=config.model_copy(update={"questions": questions}))
    settings = {setting: given[setting] for setting in _ARMS}
    arms = []
    for place, (name, own_price) in enumerate(zip(names, prices, strict=True)):
        url = given["reference_url" if has_reference and not place else "suspect_url"]
        arms.append(updated(study.arm(name), price=own_price, base_url=url, **settings))
    labels = list(map(scrubber(arms), names))
    if len(set(labels)) < len(labels):
        labels = ["reference", *_suspects(names[1:])] if has_reference else _suspects(names)
    cap = updated(CompareTable(), max_spend=given["max_spend"]).max_spend
    return study, dict(zip(labels, arms, strict=True)), cap


def _suspects(names: Sequence[str]) -> list[str]:
    if len(names) == 1:
        return ["suspect"]
    return [f"suspect {place}" for place in range(1, len(names) + 1)]
