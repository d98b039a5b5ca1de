"""`reproduce`: is what was published what the ledger gave at the time?"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nerfwatch import __version__
from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger import Run
from nerfwatch.report import publish
from nerfwatch.report.publish import FOLDER, REPORT, STAMP, Publication, Stamp
from nerfwatch.report.readme import README, block_of
from nerfwatch.report.site.files import INDEX, STATUS
from nerfwatch.report.subject import Wanted
from nerfwatch.study import Study
from nerfwatch.text import listed

_SITE = f"{FOLDER}/"
_AGAIN = "Publish again: nerfwatch report --publish"
_MOST_NAMED = 5
# The sections that quote the lock. Only today's lock is at hand.
_OF_THE_LOCK = re.compile(
    rb"(?s)(?:<h2>|### )(?:Registration|Validation)\b.*?(?=</section>|\n\n(?!- ))"
)


@dataclass(frozen=True)
class Finding:
    text: str
    checked: bool


def check_published(study: Study, runs: Sequence[Run]) -> list[Finding]:
    """Makes each part again from the ledger as it then stood. A difference is an error."""
    findings, remade = [], []
    for stamp, parts in _parts_by_stamp(study.root).items():
        if stamp is None:
            findings.append(_not_checked(parts, "there is no record of what it was made from"))
        elif stamp.ledger is None:
            findings.append(_not_checked(parts, "it was made from result files, not this ledger"))
        elif made := _made_again(study, runs, stamp):
            findings.append(_compare(study, runs, made, parts))
            remade.append(made)
        else:
            findings.append(_not_checked(parts, "a damaged run was set aside afterwards"))
    if all(each.checked for each in findings) and (odd := _odd_pictures(study.root, remade)):
        if remade:
            raise _differs(odd)
        findings.append(_not_checked(odd, "there is no record of what it was made from"))
    return findings


def _not_checked(parts: Sequence[str], why: str) -> Finding:
    return Finding(f"Not checked: {', '.join(parts)}, because {why}. {_AGAIN}", checked=False)


def _differs(names: Sequence[str]) -> NerfwatchError:
    return NerfwatchError(
        f"What is published differs from the ledger, in {listed(names, _MOST_NAMED)}. {_AGAIN}"
    )


def _parts_by_stamp(root: Path) -> dict[Stamp | None, list[str]]:
    """The parts may be of different days: a README that is being edited is not committed."""
    parts: dict[Stamp | None, list[str]] = defaultdict(list)
    if publish.site_paths(root / FOLDER):
        parts[_site_stamp(root)].append(_SITE)
    if block := block_of(_read(root / README)):
        parts[_stamp_in(block, README)].append(README)
    # Without a stamp, this is the plain report that `nerfwatch report` writes for its owner.
    if stamp := _stamp_in(_read(root / REPORT), REPORT):
        parts[stamp].append(REPORT)
    return parts


def _site_stamp(root: Path) -> Stamp | None:
    status = _read(root / FOLDER / STATUS)
    if not status and not publish.is_our_page(root / FOLDER / INDEX):
        return None  # The first release wrote neither.
    try:
        return Stamp.model_validate(json.loads(status)["made"])
    except (ValueError, KeyError, TypeError):
        raise NerfwatchError(f"{_SITE}{STATUS} is missing or was edited. {_AGAIN}") from None


def _stamp_in(content: bytes, name: str) -> Stamp | None:
    stamps = STAMP.findall(content)
    try:
        return Stamp.model_validate_json(stamps[-1]) if stamps else None
    except ValueError:
        raise NerfwatchError(f"{name} was edited after it was published. {_AGAIN}") from None


def _made_again(study: Study, runs: Sequence[Run], stamp: Stamp) -> Publication | None:
    """None if a run that it rests on has since been set aside."""
    names = {name for run in runs for name in run.header.arms}
    names.update(study.watch.everyone if study.config.watch else ())
    named = {publish.short_hash(name): name for name in names}
    wanted = Wanted(
        arm=named.get(stamp.arm or ""),
        baseline=named.get(stamp.baseline or ""),
        candidates=[named[each] for each in stamp.candidates if each in named],
    )
    try:
        return publish.as_stamped(study, runs, stamp, wanted)
    except NerfwatchError:
        if any(run.header.damaged and run.header.time[:10] >= str(stamp.day) for run in runs):
            return None
        raise


def _compare(study: Study, runs: Sequence[Run], made: Publication, parts: Sequence[str]) -> Finding:
    stamp = made.stamp
    later = [run for run in runs if run.id not in made.runs]
    differing = [each for each in _contents(study.root, made, parts) if each[1] != each[2]]
    if not differing:
        text = f"What was published on {stamp.day} matches the ledger: {', '.join(parts)}."
        return Finding(f"{text} The ledger has later runs." if later else text, checked=True)
    if stamp.nerfwatch != __version__:
        return _not_checked(parts, f"nerfwatch {stamp.nerfwatch} published it")
    if any(run.header.damaged for run in later):
        return _not_checked(parts, "a damaged run was set aside afterwards")
    if not stamp.as_locked or any(run.kind == "lock" for run in later):
        if stamp.panel != publish.panel_hash(study):
            return _not_checked(parts, "other questions were locked afterwards")
        differing = [
            (name, found, right)
            for name, found, right in differing
            if _OF_THE_LOCK.sub(b"", found) != _OF_THE_LOCK.sub(b"", right)
        ]
        if not differing:
            return _not_checked(parts, "it quotes an earlier lock, though its figures are right")
    raise _differs([name for name, _, _ in differing])


def _contents(
    root: Path, made: Publication, parts: Sequence[str]
) -> Iterator[tuple[str, bytes, bytes]]:
    """Each file's name, what it holds, and what it should hold."""
    if README in parts:
        yield README, block_of(_read(root / README)).strip(), made.block.encode().strip()
    if REPORT in parts:
        yield REPORT, _read(root / REPORT), made.html.encode()
    if _SITE in parts:
        for name in sorted({*made.site, *publish.site_paths(root / FOLDER)}):
            yield f"{_SITE}{name}", _read(root / FOLDER / name), made.site.get(name, "").encode()


def _odd_pictures(root: Path, remade: Sequence[Publication]) -> list[str]:
    """Those that no part accounts for. They have no stamp, and go with the part written last."""
    folder, right = root / FOLDER, defaultdict(list)
    for made in remade:
        for name, content in made.pictures.items():
            right[name].append(content.encode())
    names = {*publish.picture_paths(folder), *(name for name in right if (folder / name).exists())}
    return [f"{_SITE}{name}" for name in sorted(names) if _read(folder / name) not in right[name]]


def _read(path: Path) -> bytes:
    """Whatever git did to its line ends."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
