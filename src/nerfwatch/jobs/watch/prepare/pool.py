"""A study's pool: its own questions, public ones and generated ones. All are kept private."""

import re
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions import Question, read_questions, write_questions
from nerfwatch.questions.generated import generate_pool
from nerfwatch.questions.generated.families import FAMILIES
from nerfwatch.questions.pools import POOLS, load_pool
from nerfwatch.questions.probes import probe_pool
from nerfwatch.questions.reading import OWN_CANARY
from nerfwatch.study import GENERATED, PROBES, Study, require_private
from nerfwatch.tables.source import read_text

# Calibration chooses from this many generated questions for each place in the panel.
_CHOICE = 3
_PROBES = 60


def seed_path(study: Study) -> Path:
    return study.ledger.private / "seed"


def seed_of(study: Study) -> str:
    return read_text(require_private(seed_path(study))).strip()


def keep_private(path: Path, questions: Sequence[Question]) -> None:
    """Write questions with a canary, by which they can be found if they ever leak."""
    write_questions(path, questions, canary=f"{OWN_CANARY}{uuid.uuid4()}")


def copy_path(study: Study, pool: str) -> Path:
    return study.ledger.private / "pools" / f"{pool}.jsonl"


def pool_of(study: Study, dial: Mapping[str, int]) -> list[Question]:
    """The questions to draw the panel from, probes aside. `dial` is each family's difficulty."""
    watch = study.watch
    pool = study.questions(keyless=True) if study.config.questions or not watch.pools else []
    for name in watch.pools:
        if name == GENERATED:
            pool += _generated(study, dial)
        elif name != PROBES:
            pool += _public(study, name)
    ids = Counter(question.id for question in pool + probes_of(study))
    if twice := [item for item, count in ids.items() if count > 1]:
        raise NerfwatchError(
            f'Two questions have the id "{twice[0]}". Name each pool once, or change your own id.'
        )
    return pool


def probes_of(study: Study) -> list[Question]:
    """They are never chosen among: each is asked every day."""
    if PROBES not in study.watch.pools:
        return []
    return probe_pool(seed_of(study), min(_PROBES, study.watch.panel_size))


def _generated(study: Study, dial: Mapping[str, int]) -> list[Question]:
    size, seed = _CHOICE * study.watch.panel_size, seed_of(study)
    levels = {level: generate_pool(size, seed, level) for level in set(dial.values())}
    families = list(FAMILIES)
    return [levels[dial[families[index % len(families)]]][index] for index in range(size)]


def _public(study: Study, name: str) -> list[Question]:
    if name in POOLS and copy_path(study, name).exists():
        return read_questions(copy_path(study, name))
    return load_pool(name, pins=study.watch.pins)[0]


def is_generated(study: Study, question: Question) -> bool:
    named = re.fullmatch(rf"{re.escape(question.family or '')}-d\d+-\d+", question.id)
    return GENERATED in study.watch.pools and question.family in FAMILIES and bool(named)
