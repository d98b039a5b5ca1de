"""From a verification's options, named as on the command line, to a study and its arms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import Arm, scrubber
from nerfwatch.study import CompareTable, Study, split_prices, updated
from nerfwatch.text import numbered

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
    questions = str(given["questions"]) if given["questions"] else None
    study = replace(study, config=config).but(questions=questions)
    settings = {setting: given[setting] for setting in _ARMS}
    arms = []
    for place, (name, own_price) in enumerate(zip(names, prices, strict=True)):
        url = given["reference_url" if has_reference and not place else "suspect_url"]
        arms.append(updated(study.arm(name), price=own_price, base_url=url, **settings))
    labels = list(map(scrubber(arms), names))
    if len(set(labels)) < len(labels):
        labels = ["reference"] if has_reference else []
        labels += numbered("suspect", len(names) - len(labels))
    cap = updated(CompareTable(), max_spend=given["max_spend"]).max_spend
    return study, dict(zip(labels, arms, strict=True)), cap
