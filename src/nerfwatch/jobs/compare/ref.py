"""`--baseline-ref`: the baseline, and if asked the test itself, as they are in a commit."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, file_hash
from nerfwatch.jobs.compare.gate import changes_to_gate, with_own_prompts
from nerfwatch.jobs.compare.options import Given, study_and_arms
from nerfwatch.jobs.compare.untrusted import vet_arm, vet_files
from nerfwatch.ledger import Ledger
from nerfwatch.programs.checkout import Checkout, checked_out, git, git_lists
from nerfwatch.programs.full_paths import move_full_paths
from nerfwatch.programs.lending import lend_files
from nerfwatch.programs.place import Place
from nerfwatch.programs.servers import servers_named
from nerfwatch.programs.witness import Witness
from nerfwatch.providers import Arm, provider_of, scrubber
from nerfwatch.study import CONFIG, Config, Study
from nerfwatch.text import numbered

_PYTHON = "NERFWATCH_PYTHON"
_PATHS = ("model", "sources", "questions", "grader")


@contextmanager
def at_ref(names: Sequence[str], given: Given) -> Iterator[tuple[Study, dict[str, Arm], list[str]]]:
    """The study and arms, with notes. They are good for as long as the commit's files are kept."""
    gated, ref = given.get("baseline_gate"), given.get("baseline_ref")
    if gated and (ref is None or len(names) < 2):
        raise NerfwatchError("--baseline-gate needs a candidate, and --baseline-ref REF.")
    if ref is None:
        yield *study_and_arms(names, given), []
        return
    with ExitStack() as stack:
        checkout = stack.enter_context(checked_out(ref))
        short, here = checkout.commit[:7], Path.cwd()
        at = f"commit {short}" if checkout.commit.startswith(ref) else f"{ref} ({short})"
        if not (there := checkout.moved(here)).is_dir():
            raise NerfwatchError(f"This folder is not in {at}. Name a commit that has it.")
        names = [_portable(name, checkout) for name in names]
        given = {option: _portable(value, checkout) for option, value in given.items()}
        if given.get("untrusted"):
            vet_files(checkout.commit)
        study, (_, *candidates) = _side([names[-1], *names[1:]], given, without="baseline")
        with _within(there, at):
            then, (baseline, *_) = _side([names[0]] * len(names), given, without="candidate")
            if given.get("untrusted"):
                _, (_, *trusted) = _side(names, given, without="baseline")
                for name, arm, before in zip(names[1:], candidates, trusted, strict=True):
                    vet_arm(name, arm, before)
        baseline, *candidates = (_portable(arm, checkout) for arm in (baseline, *candidates))
        then = replace(then, config=_portable(then.config, checkout))
        _lend_questions(then, checkout)
        baseline, *candidates = with_own_prompts(study, then, there, [baseline, *candidates], at)

        if provider_of(baseline).is_program:
            # Graders work in the first copy, and must neither disturb the program nor pass for it.
            own = stack.enter_context(checked_out(checkout.commit)) if gated else checkout
            _lend_questions(then, own)
            place = _place_in(own, baseline, candidates, study.ledger, at)
            baseline = baseline.model_copy(update={"place": place})
        elif baseline in candidates:
            _refuse_own_server(baseline, checkout)
        present = Place(here, checkout.own_environment(os.environ), {"edits": _edits(checkout)})
        notes = [f"The baseline is as in {at}."]
        if gated:
            notes = [f"The baseline, the questions and the grading are as in {at}."]
            notes += changes_to_gate(study, then, there, baseline, candidates)
            candidates = [_at_the_old_price(arm, baseline) for arm in candidates]
            with _within(there, at):
                then.questions([baseline], keyless=True)
            study = replace(then, ledger=Ledger(here / then.ledger.home))
            stack.enter_context(_python_as_in(_environment(checkout)))
            # Graders, and the files that questions name, are found from the current folder.
            stack.enter_context(chdir(there))
        arms = [baseline, *(_placed(arm, present) for arm in candidates)]
        first, *others = map(scrubber(arms), names)
        if len(set(others)) < len(others):
            others = numbered("candidate", len(others))
        yield study, dict(zip([f"{first}@{short}", *others], arms, strict=True)), notes


def _side(names: Sequence[str], given: Given, without: str) -> tuple[Study, list[Arm]]:
    """The other side's arm and files need not exist in this folder."""
    own = {option: value for option, value in given.items() if not option.startswith(without)}
    study, arms = study_and_arms(names, own)
    for name, arm in zip(names, arms.values(), strict=True):
        if not arm.model_id:
            raise NerfwatchError(f'"{name}" is neither an arm in {CONFIG} nor a PROVIDER/MODEL.')
    return study, list(arms.values())


@contextmanager
def _within(folder: Path, at: str) -> Iterator[None]:
    try:
        with chdir(folder):
            yield
    except (NerfwatchError, OSError) as error:
        said = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
        raise NerfwatchError(f"In {at}: {said.replace(f'{folder}{os.sep}', '')}") from None


@contextmanager
def _python_as_in(environment: Mapping[str, str]) -> Iterator[None]:
    names = environment.keys() & {"PYTHONPATH", _PYTHON}
    before = {name: os.environ[name] for name in names if name in os.environ}
    os.environ.update({name: environment[name] for name in names})
    try:
        yield
    finally:
        for name in names:
            del os.environ[name]
        os.environ.update(before)


def _portable(value: Any, checkout: Checkout) -> Any:
    """With each full path into the working tree made relative, so that it holds in the copy."""
    if isinstance(value, Arm | Config):
        paths = {name: _portable(each, checkout) for name, each in value if name in _PATHS}
        return value.model_copy(update=paths)
    if isinstance(value, list | tuple):
        return type(value)(_portable(each, checkout) for each in value)
    if not isinstance(value, str | Path):
        return value
    full = rf"(^|^python/|^command/|[\s'\"=]){re.escape(str(checkout.tree))}(?=$|[/\\\s'\"])"
    top = os.path.relpath(checkout.tree)
    return type(value)(re.sub(full, lambda found: found[1] + top, str(value)))


def _lend_questions(then: Study, checkout: Checkout) -> None:
    """Private questions, and those that a job downloads, are in no commit."""
    file = Path(os.path.abspath(then.config.questions or "."))  # noqa: PTH100
    moved = checkout.moved(file)
    if file.is_file() and not moved.exists() and not git("ls-files", "--", str(file)):
        moved.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, moved)


def _environment(checkout: Checkout) -> dict[str, str]:
    environment = checkout.environment(os.environ | {"PWD": str(Path.cwd())})
    if os.sep in (python := environment.get(_PYTHON, "")):
        environment[_PYTHON] = str(Path.cwd() / python)
    return environment


def _place_in(
    checkout: Checkout, baseline: Arm, candidates: Sequence[Arm], ledger: Ledger, at: str
) -> Place:
    """Make the copy ready for the baseline's program, and have its replies checked."""
    here = Path.cwd()
    place = Place(checkout.moved(here), _environment(checkout), {"commit": checkout.commit}, here)
    _require_program(baseline, place, checkout, at)
    doubtful = lend_files(checkout, [ledger.private, ledger.folder])
    move_full_paths(checkout)
    same_command = any(arm.model == baseline.model for arm in candidates)
    alone = same_command and not (baseline.prompt or baseline.system)
    witness = Witness(checkout, baseline.model_id, doubtful, alone)
    return replace(place, read=witness.read, check=witness.check)


def _refuse_own_server(arm: Arm, checkout: Checkout) -> None:
    settings = [os.environ.get(name) for name in provider_of(arm).variables()]
    address = arm.base_url or " ".join(filter(None, settings))
    if refusal := next(servers_named(address, checkout), None):
        raise NerfwatchError(refusal)


def _require_program(arm: Arm, place: Place, checkout: Checkout, at: str) -> None:
    """A baseline that cannot run, or that runs today's files, must not be what is compared."""
    if arm.provider not in ("python", "command"):
        raise NerfwatchError(
            f"A function that is already loaded cannot be taken from {at}. Name the baseline as "
            "python/FILE.py:FUNCTION."
        )
    words = [arm.model_id.rpartition(":")[0]] if arm.provider == "python" else arm.model_id.split()
    for number, word in enumerate(word.strip("'\"") for word in words):
        found = place.which(word) if (arm.provider, number) == ("command", 0) else None
        if found and any((up / "pyvenv.cfg").exists() for up in Path(found).parents[:2]):
            continue  # A virtual environment serves both sides.
        built = found and Path(found).is_relative_to(checkout.tree) and "node_modules" not in found
        if built or (os.path.isfile(word) and not (place.folder / word).exists()):  # noqa: PTH113
            raise NerfwatchError(
                f"{word} is not in {at}, so the baseline cannot run. Name a commit that has it, or "
                "give a command that builds it."
            )


def _edits(checkout: Checkout) -> str:
    """A hash of how the working tree differs, so that no run resumes with an older edit's replies.

    Of untracked files, only code counts: a run's own output must not keep it from resuming.
    """
    top = checkout.tree
    ours = (f":(exclude,glob)**/{name}" for name in ("ledger/*.jsonl", "ledger/seals/*", CONFIG))
    tracked = git("diff-index", "--patch", "--full-index", checkout.commit, "--", *ours, folder=top)
    code = (f"*.{suffix}" for suffix in ("py", "js", "mjs", "cjs", "ts", "sh", "rb", "go", "rs"))
    new = git_lists("ls-files", "--others", "--exclude-standard", "--", *code, folder=top)
    hashes = {name: file_hash(top / name) for name in new if (top / name).is_file()}
    return content_hash([tracked, hashes])[:16]


def _at_the_old_price(candidate: Arm, baseline: Arm) -> Arm:
    """A lower price on paper would loosen both the cap and the cost rule."""
    same = (candidate.model, candidate.base_url) == (baseline.model, baseline.base_url)
    return candidate.model_copy(update={"price": baseline.price}) if same else candidate


def _placed(arm: Arm, place: Place) -> Arm:
    return arm.model_copy(update={"place": place}) if provider_of(arm).is_program else arm
