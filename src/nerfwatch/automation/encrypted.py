"""The private files of a study that runs in public: its panel and its replies, under one key."""

import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from nerfwatch.automation.environment import write_secret
from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.files import write_file
from nerfwatch.jobs.watch import panel_path, read_lock
from nerfwatch.ledger import Ledger
from nerfwatch.study import Study

if TYPE_CHECKING:
    from cryptography.fernet import Fernet  # Slow to load, and most runs decrypt nothing.

PANEL = "panel.enc"
KEY = "NERFWATCH_PANEL_KEY"


def key_path(ledger: Ledger) -> Path:
    return ledger.private / "panel.key"


def encrypt_panel(study: Study, digest: str) -> None:
    """Write the panel whose hash is `digest` where git can carry it, unless it is there."""
    from cryptography.fernet import Fernet

    path, heading = study.root / PANEL, digest.encode()
    if not key_path(study.ledger).exists():
        key = os.environ.get(KEY) or Fernet.generate_key()
        write_secret(study.ledger, key_path(study.ledger), key)
    elif path.exists() and path.read_bytes().split()[:1] == [heading]:
        return
    token = _cipher(study.ledger).encrypt(zlib.compress(panel_path(study).read_bytes()))
    write_file(path, b"%s\n%s\n" % (heading, token))


def decrypt_panel(study: Study) -> None:
    """In a fresh clone, make the private panel from the encrypted one."""
    path = study.root / PANEL
    if panel_path(study).exists() or not path.exists() or not (lock := read_lock(study)):
        return
    digest, _, token = path.read_bytes().partition(b"\n")
    if digest.strip() != lock.panel.encode():
        raise NerfwatchError(
            f"{path} holds the questions of an earlier lock. Where the study was locked, run "
            "`nerfwatch schedule --with github` again, and push.",
            Cause.PANEL,
        )
    write_secret(study.ledger, panel_path(study), zlib.decompress(_open(study.ledger, token, path)))


def pack_replies(ledger: Ledger, out: Path) -> None:
    """Encrypt this machine's replies, with their runs in case those cannot be pushed."""
    run_ids = [path.stem for path in ledger.replies_path("*").parent.glob("*.jsonl")]
    if not run_ids:
        return
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for run_id in run_ids:
            for part, path in _files_of(ledger, run_id).items():
                if path.exists():
                    archive.writestr(f"{run_id}/{part}", path.read_bytes())
    write_file(out, _cipher(ledger).encrypt(packed.getvalue()))


def unpack_replies(ledger: Ledger, packed: Path) -> int:
    """Add what the study lacks, and overwrite nothing. Gives the number of new replies."""
    archive = zipfile.ZipFile(io.BytesIO(_open(ledger, packed.read_bytes(), packed)))
    ledger.prepare()
    added = 0
    with ledger.exclusive("watch"):
        for name in archive.namelist():
            run_id, part = Path(name).parts[-2:]
            files, theirs = _files_of(ledger, run_id), archive.read(name)
            ours = files[part].read_bytes() if files[part].exists() else b""
            if part == "replies":
                # A day that took several jobs has some of its replies in each of their files.
                lines = dict.fromkeys(_whole_lines(ours) + _whole_lines(theirs))
                added += len(lines) - len(set(_whole_lines(ours)))
                write_file(files[part], b"".join(lines))
            elif not theirs.startswith(ours):
                continue
            elif part == "run" or files["run"].read_bytes() == archive.read(f"{run_id}/run"):
                write_file(files[part], theirs)
    return added


def _whole_lines(content: bytes) -> list[bytes]:
    return [line for line in content.splitlines(keepends=True) if line.endswith(b"\n")]


def _files_of(ledger: Ledger, run_id: str) -> dict[str, Path]:
    run = ledger.run_path(run_id)
    return {"replies": ledger.replies_path(run_id), "run": run, "seal": ledger.seal_path(run_id)}


def _cipher(ledger: Ledger) -> "Fernet":
    from cryptography.fernet import Fernet

    path = key_path(ledger)
    try:
        return Fernet((path.read_bytes() if path.exists() else os.environ.get(KEY, "")).strip())
    except ValueError:
        raise NerfwatchError(
            f"The study's key is missing or malformed. Set {KEY} to the content of "
            "private/panel.key, from where the study was scheduled.",
            Cause.PANEL,
        ) from None


def _open(ledger: Ledger, token: bytes, path: Path) -> bytes:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(ledger).decrypt(token.strip())
    except InvalidToken:
        raise NerfwatchError(
            f"{path} is damaged, or was not encrypted with this key. Check the file, and {KEY}.",
            Cause.PANEL,
        ) from None
