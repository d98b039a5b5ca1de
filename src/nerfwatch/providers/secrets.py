"""Keeping keys out of everything that is written or printed."""

import os
import re
from collections.abc import Callable, Iterable
from urllib.parse import parse_qsl, urlsplit

from nerfwatch.providers.arm import Arm

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Shorter values are stand-ins such as "none", and hiding them would garble ordinary text.
_SHORTEST_SECRET = 8


def scrubber(arms: Iterable[Arm] = ()) -> Callable[[str], str]:
    """A function that hides each key in the environment or in an endpoint's URL."""
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    urls = [value for name, value in os.environ.items() if name.endswith("BASE_URL")]
    for arm in arms:
        secrets.append(os.environ.get(arm.api_key_env or "", ""))
        urls.append(arm.base_url or "")
    secrets += [secret for url in urls for secret in url_secrets(url)]
    hidden = sorted({s.strip() for s in secrets if len(s) >= _SHORTEST_SECRET}, key=len)[::-1]

    def scrub(text: str) -> str:
        for secret in hidden:
            text = text.replace(secret, "[hidden]")
        return text

    return scrub


def url_secrets(url: str) -> list[str]:
    """The parts of a URL that may be credentials."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return [url]
    in_query = [value for name, value in parse_qsl(parts.query) if "version" not in name]
    return [secret for secret in (parts.username, parts.password, *in_query) if secret]
