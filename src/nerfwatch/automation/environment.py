"""`private/env`: the keys and PATH of a job that starts with no login shell behind it."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from nerfwatch.files import write_file
from nerfwatch.ledger import Ledger
from nerfwatch.tables.source import read_text

# These describe one machine, so they are of no use to a job that runs on another.
_MACHINE = re.compile(
    r"PATH|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|XDG_(DATA|CACHE|CONFIG)_HOME|HF_HOME|NERFWATCH_CLAUDE",
    re.IGNORECASE,
)


def env_path(ledger: Ledger) -> Path:
    return ledger.private / "env"


def saved_variables(ledger: Ledger) -> dict[str, str]:
    path = env_path(ledger)
    if not (path.exists() and path.stat().st_size):
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value}


def load_variables(ledger: Ledger, scheduled: bool = False) -> None:
    """Fill in what the environment lacks. A scheduler's own PATH is too bare to keep."""
    for name, value in saved_variables(ledger).items():
        if not os.environ.get(name) or (scheduled and name == "PATH"):
            os.environ[name] = value


def save_variables(ledger: Ledger, values: Mapping[str, str]) -> None:
    escaped = {
        name: re.sub(r"['\\]", r"\\\g<0>", value)
        for name, value in (saved_variables(ledger) | dict(values)).items()
    }
    lines = (f"{name}='{value}'\n" for name, value in escaped.items())
    write_secret(ledger, env_path(ledger), "".join(lines))


def write_secret(ledger: Ledger, path: Path, content: str | bytes) -> None:
    """Write a file in the private folder that no other user can read at any moment."""
    ledger.prepare()
    usual = os.umask(0o077)
    try:
        write_file(path, content)
    finally:
        os.umask(usual)


def names_a_file(name: str) -> bool:
    """Whether a variable holds the path of a file of credentials."""
    return bool(re.fullmatch(r"GOOGLE_APPLICATION_CREDENTIALS|(AWS|AZURE)_\w+_(FILE|PATH)", name))


def machine_variables() -> list[str]:
    return sorted(filter(_MACHINE.fullmatch, os.environ))
