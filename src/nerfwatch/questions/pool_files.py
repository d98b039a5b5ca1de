"""Fetch a public file into the cache, and hold it to a pin: its hash, and its commit if known."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import httpx2
from platformdirs import user_cache_path

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import file_hash, write_file
from nerfwatch.tables import check_file

MAX_DOWNLOAD_BYTES = 100_000_000

_COMMIT = re.compile("[0-9a-f]{40}")
_PIN = re.compile(rf"sha256:([0-9a-f]{{64}})(?:@({_COMMIT.pattern}))?")


@dataclass(frozen=True)
class PublicFile:
    """`location` is a URL, or a Hugging Face data set that holds `path`."""

    name: str
    location: str
    path: str | None = None
    revision: str | None = None
    sha256: str | None = None


def download(file: PublicFile, pin: str | None) -> tuple[Path, str]:
    """The file in the cache, and its pin. A pinned file that is there needs no network."""
    expected, revision = _parse(pin) if pin else (file.sha256, file.revision)
    if expected and (path := _cached(file, expected)).is_file() and file_hash(path) == expected:
        return path, _format(expected, revision)
    url = file.location
    if file.path:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        version = revision or file.revision or "main"
        url = f"{hub}/datasets/{file.location}/resolve/{version}/{file.path}"
    content, commit = _get(url)
    actual = hashlib.sha256(content).hexdigest()
    _check(url, actual, expected)
    path = _cached(file, actual)
    write_file(path, content)
    return path, _format(actual, revision or commit)


def check_copy(path: Path, pin: str | None) -> str:
    """The pin of a user's copy. It may be another edition, so only the study's pin binds it."""
    check_file(path)
    expected, revision = _parse(pin) if pin else (None, None)
    actual = file_hash(path)
    _check(path, actual, expected)
    return _format(actual, revision)


def _get(url: str) -> tuple[bytes, str | None]:
    content = bytearray()
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                raise _cannot_download(url, f"status {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_DOWNLOAD_BYTES:
                    raise _cannot_download(url, f"over {MAX_DOWNLOAD_BYTES // 10**6} MB")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _cannot_download(url, type(error).__name__) from error
    # The hub names the commit in its own response, before it redirects to storage.
    commits = (hop.headers.get("x-repo-commit", "") for hop in (*response.history, response))
    return bytes(content), next(filter(_COMMIT.fullmatch, commits), None)


def _cannot_download(url: str, reason: str) -> NerfwatchError:
    return NerfwatchError(f"Cannot download {url} ({reason}). Try again, or give a local copy.")


def _check(where: str | Path, actual: str, expected: str | None) -> None:
    if expected and actual != expected:
        raise NerfwatchError(
            f"{where}: this is not the pinned edition (its SHA-256 starts {actual[:12]}, not "
            f"{expected[:12]}). Give a local copy of that edition, or start a new study from a "
            "local copy of this one."
        )


def _cached(file: PublicFile, sha256: str) -> Path:
    return user_cache_path("nerfwatch") / "pools" / sha256[:16] / file.name


def _parse(pin: str) -> tuple[str, str | None]:
    match = _PIN.fullmatch(pin)
    if match is None:
        raise NerfwatchError(f'"{pin[:80]}" is not a pin. Restore the one that the study recorded.')
    return match[1], match[2]


def _format(sha256: str, revision: str | None) -> str:
    return f"sha256:{sha256}@{revision}" if revision else f"sha256:{sha256}"
