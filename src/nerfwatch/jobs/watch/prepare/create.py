"""`init`: a new study's folder."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import tomli_w

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import write_file
from nerfwatch.grading import file_of, is_own, sources_of, spelled
from nerfwatch.jobs.watch.prepare.pool import copy_path, keep_private, seed_path
from nerfwatch.ledger import Ledger
from nerfwatch.providers import Arm, provider_of, url_secrets
from nerfwatch.questions import Question
from nerfwatch.questions.pools import POOLS, load_pool
from nerfwatch.sampling import Tariff
from nerfwatch.study import CONFIG, DEVIATIONS, GENERATED, HEADING, PROBES, Config, Study, validated

_ROOM_TO_THINK = 8000  # Tokens.


def create_study(
    root: Path,
    config: Config,
    arms: Mapping[str, Arm],
    questions: Path | None,
    now: datetime,
    pools: Sequence[str] = (),
    control: str | None = None,
) -> Study:
    """Make a study that watches each of `arms` but its `control`.

    Each of `pools` is a name, or NAME=PATH for a local copy. Everything is checked before
    anything is written.
    """
    if (root / CONFIG).exists():
        raise NerfwatchError(f"{root} already holds a study. Choose another folder.")
    for arm in arms.values():
        if url_secrets(arm.base_url or ""):
            raise NerfwatchError(
                f"The endpoint's URL holds a credential, and {CONFIG} is public. Set the URL in "
                "the provider's environment variable instead."
            )
    if not (pools or questions):
        pools = [GENERATED, PROBES]
    copies = {name: path for name, _, path in (pool.partition("=") for pool in pools)}
    public, pins = _public_pools(copies)
    ledger = Ledger(root)
    # A promptfoo config may name files beside it, which a copy of its bytes would lose.
    as_read = questions is not None and questions.is_file() and b"file://" in questions.read_bytes()
    suffix = questions.suffix.lower() if questions and not as_read else ".jsonl"
    copy = ledger.private / f"questions{suffix}"
    models = [name for name in arms if name != control]
    watch: dict[str, object] = {"arms": models} if len(models) > 1 else {"arm": models[0]}
    watch |= {"control": control, "pools": [*copies], "pins": pins}
    if questions or set(copies) != {PROBES}:
        arms = {name: _thinking(arm) for name, arm in arms.items()}
    settings = {
        **({"questions": copy.relative_to(root).as_posix()} if questions else {}),
        **config.model_dump(exclude_defaults=True, exclude={"columns"} if as_read else None),
        "watch": {name: value for name, value in watch.items() if value},
        "arms": {
            name: arm.model_dump(exclude_defaults=True) | {"max_tokens": arm.max_tokens}
            for name, arm in arms.items()
        },
    }
    study = Study(root, validated(Config, settings), ledger)
    for name in arms:
        Tariff.of(study.arm(name), now)  # Refuses a model with no price.
    if questions:
        at_source = study.but(questions=str(questions), columns=config.columns)
        own = replace(at_source, root=Path()).questions(keyless=True)
    grader, sources = _grader_in(root, spelled(config.grader))
    if is_own(grader):
        settings["grader"] = grader
        study = replace(study, config=validated(Config, settings))

    ledger.prepare()
    for path, source in sources.items():
        write_file(path, source)
    # The folder ignores itself, but a clone lacks it until someone copies the panel in.
    with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n/{ledger.private.name}/\n")
    if as_read:
        keep_private(copy, own)
    elif questions:
        write_file(copy, questions.read_bytes())
    for name, found in public.items():
        keep_private(copy_path(study, name), found)
    if not seed_path(study).exists():
        write_file(seed_path(study), secrets.token_hex(32) + "\n")
    if not (root / DEVIATIONS).exists():
        write_file(root / DEVIATIONS, HEADING)
    write_file(root / CONFIG, tomli_w.dumps(settings))
    return study


def _grader_in(root: Path, name: str | None) -> tuple[str | None, dict[Path, bytes]]:
    """A grader's name as seen from the study, where commands will run, and the files to copy."""
    if not (name and is_own(name)) or (file := file_of(name)).is_absolute():
        return name, {}
    here, found = Path.cwd().resolve(), sources_of(name)
    is_plain = Path(os.path.normpath(here / file)) in found and ".." not in file.parts
    if not (is_plain and all(each.is_relative_to(here) for each in found)):
        return f"python/{file.resolve().as_posix()}:{name.rpartition(':')[2]}", {}
    sources = {root / each.relative_to(here): each.read_bytes() for each in found}
    for path, source in sources.items():
        if path.exists() and path.read_bytes() != source:
            raise NerfwatchError(f"The grader's file would overwrite {path}. Move that file.")
    return name, {path: source for path, source in sources.items() if not path.exists()}


def _thinking(arm: Arm) -> Arm:
    """The length of a model's thinking is the main sign of a change, so it is asked for.

    Not beside a temperature or a low token limit, with which providers refuse it or cut it off.
    """
    if arm.effort or arm.temperature is not None or arm.max_tokens < _ROOM_TO_THINK:
        return arm
    return arm.model_copy(update={"effort": provider_of(arm).thinking_effort()})


def _public_pools(copies: Mapping[str, str]) -> tuple[dict[str, list[Question]], dict[str, str]]:
    """The questions of each public pool, from its local copy if it has one, and all the pins."""
    known = [GENERATED, PROBES, *POOLS]
    public = {}
    pins: dict[str, str] = {}
    for name, local in copies.items():
        if name not in known:
            raise NerfwatchError(f'There is no pool "{name}". Use one of: {", ".join(known)}.')
        if local and name not in POOLS:
            raise NerfwatchError(f"The pool {name} has no file. Write --pool {name}.")
    for name, local in copies.items():
        if name in POOLS:
            public[name], own = load_pool(name, local=Path(local).expanduser() if local else None)
            pins |= own
    return public, pins
