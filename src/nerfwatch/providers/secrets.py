"""Keeping keys out of everything that is written or printed."""

import os
import re
from collections.abc import Callable, Iterable
from urllib.parse import parse_qsl, urlsplit

from nerfwatch.errors import Cause, NerfwatchError, explained
from nerfwatch.providers.arm import VARIABLE, Arm
from nerfwatch.text import printable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|KEY_ID|TOKEN_BEDROCK)$", re.IGNORECASE)
# Shorter values are stand-ins such as "none", and hiding them would garble ordinary text.
_SHORTEST_SECRET = 8
_SHORTEST_IN_A_HEADER = 4
HEADER_LISTS = {"anthropic": "ANTHROPIC_CUSTOM_HEADERS", "openai": "OPENAI_CUSTOM_HEADERS"}
_URL_NAMES = ("BASE_URL", "OPENAI_ENDPOINT")


def scrubber(arms: Iterable[Arm] = ()) -> Callable[[str], str]:
    """A function that hides each key in the environment or in an endpoint's URL."""
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    urls = [value for name, value in os.environ.items() if name.endswith(_URL_NAMES)]
    listed = [value for name in HEADER_LISTS.values() for _, value in listed_headers(name)]
    secrets += [*listed, *(value.rpartition(" ")[2] for value in listed)]
    in_headers: list[str] = []
    for arm in arms:
        in_headers += [os.environ.get(name, "").strip() for name in header_variables(arm)]
        secrets.append(os.environ.get(arm.api_key_env or "", ""))
        urls.append(arm.base_url or "")
    secrets += [secret for url in urls for secret in url_secrets(url)]
    long = {s.strip() for s in secrets if len(s.strip()) >= _SHORTEST_SECRET}
    long |= {value for value in in_headers if len(value) >= _SHORTEST_IN_A_HEADER}
    hidden = sorted(long, key=len, reverse=True)

    def scrub(text: str) -> str:
        for secret in hidden:
            text = text.replace(secret, "[hidden]")
        return text

    return scrub


def error_line(error: Exception) -> str:
    """What is safe to show of an error."""
    return printable(scrubber()(explained(error)))


def required_key(arm: Arm, variable: str) -> str:
    if key := os.environ.get(variable, "").strip():
        return key
    raise NerfwatchError(f"{arm.model} needs a key. Set {variable}.", Cause.KEY)


def listed_headers(variable: str | None) -> list[tuple[str, str]]:
    """The headers in a variable that holds a `Name: value` on each line."""
    lines = os.environ.get(variable or "", "").splitlines()
    found = (re.fullmatch(r"\s*([\w.-]+)\s*:\s*(.*?)\s*", line, re.ASCII) for line in lines)
    return [(each[1], each[2]) for each in found if each]


def header_variables(arm: Arm) -> list[str]:
    return [name for value in arm.extra_headers.values() for name in VARIABLE.findall(value)]


def filled_headers(arm: Arm) -> list[tuple[str, str]]:
    """The arm's extra headers, with each variable's value in its place."""
    for name in header_variables(arm):
        if not os.environ.get(name, "").strip():
            raise NerfwatchError(
                f"{arm.model} sends {name} in a header. Set that variable.", Cause.KEY
            )
    return [
        (name, VARIABLE.sub(lambda found: os.environ[found[1]].strip(), value).strip())
        for name, value in arm.extra_headers.items()
    ]


def url_secrets(url: str) -> list[str]:
    """The parts of a URL that may be credentials."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return [url]
    in_query = [value for name, value in parse_qsl(parts.query) if "version" not in name]
    return [secret for secret in (parts.username, parts.password, *in_query) if secret]
