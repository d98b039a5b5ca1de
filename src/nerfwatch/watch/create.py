"""`init`: a new study's folder."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import tomli_w

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import write_file
from nerfwatch.ledger.store import Ledger
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.secrets import url_secrets
from nerfwatch.sampling.budget import Tariff
from nerfwatch.study.config import CONFIG, Config, validated
from nerfwatch.study.deviations import DEVIATIONS, HEADING
from nerfwatch.study.study import Study


def create_study(
    root: Path, config: Config, arms: Mapping[str, Arm], questions: Path, now: datetime
) -> Study:
    """Make a study that watches the first of `arms`, with the second as its control.

    Everything is checked before anything is written.
    """
    if (root / CONFIG).exists():
        raise NerfwatchError(f"{root} already holds a study. Choose another folder.")
    for arm in arms.values():
        if url_secrets(arm.base_url or ""):
            raise NerfwatchError(
                f"The endpoint's URL holds a credential, and {CONFIG} is public. Set the URL in "
                "the provider's environment variable instead."
            )
    ledger = Ledger(root)
    copy = ledger.private / f"questions{questions.suffix.lower()}"
    settings = {
        "questions": copy.relative_to(root).as_posix(),
        **config.model_dump(exclude_defaults=True),
        "watch": dict(zip(("arm", "control"), arms, strict=False)),
        "arms": {
            name: arm.model_dump(exclude_defaults=True) | {"max_tokens": arm.max_tokens}
            for name, arm in arms.items()
        },
    }
    study = Study(root, validated(Config, settings), ledger)
    for name in arms:
        Tariff.of(study.arm(name), now)
    at_source = study.config.model_copy(update={"questions": str(questions)})
    replace(study, root=Path(), config=at_source).questions()

    ledger.prepare()
    write_file(copy, questions.read_bytes())
    if not (root / DEVIATIONS).exists():
        write_file(root / DEVIATIONS, HEADING)
    write_file(root / CONFIG, tomli_w.dumps(settings))
    return study
