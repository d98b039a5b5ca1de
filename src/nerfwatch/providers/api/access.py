"""Where an arm's requests go, and the headers that let them in."""

import asyncio
import os
import re

import httpx2

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.providers.api.clouds import Signer
from nerfwatch.providers.api.provider import ApiProvider
from nerfwatch.providers.secrets import filled_headers, listed_headers, required_key

_HEADER_VALUE = re.compile(r"[\t -~]*")
_OAUTH_BETA = "oauth-2025-04-20"


class Access:
    """Checked when it is made, so that a missing key or endpoint is found before any spend."""

    def __init__(self, provider: ApiProvider) -> None:
        self._provider, self._model = provider, provider.arm.model
        self.url = self._url()
        self._signer: Signer | None = None
        self.headers = httpx2.Headers({"content-type": "application/json"})
        self.headers["user-agent"] = "nerfwatch"
        service, arm = provider.service, provider.arm
        named = {name: os.environ.get(variable) for name, variable in service.headers.items()}
        own = {name: value for name, value in named.items() if value} | self._key()
        more = [*listed_headers(provider.header_list), *filled_headers(arm)]
        for name, value in [*(provider.wire.headers(arm) | own).items(), *more]:
            self._set(name, value)
        if provider.key_name() == "ANTHROPIC_AUTH_TOKEN" and not arm.api_key_env:
            self._set("anthropic-beta", _OAUTH_BETA)

    def _set(self, name: str, value: str) -> None:
        if not _HEADER_VALUE.fullmatch(value):
            raise NerfwatchError(
                f"{self._model}: the key or value in its header {name} cannot be sent. Remove any "
                "line break or letter outside ASCII from it.",
                Cause.KEY,
            )
        if name.lower() == "anthropic-beta" and name in self.headers:
            value = f"{self.headers[name]},{value}"
        self.headers[name] = value

    def _url(self) -> str:
        url = self._provider.address()
        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL:
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) >= 2**16:
            raise NerfwatchError(
                f"{self._model}: its address is not a URL. Start it with https:// or http://."
            )
        return url

    def _key(self) -> dict[str, str]:
        service, name = self._provider.service, self._provider.key_variable()
        if name is None:
            self._signer = self._sign_in()
            return {}
        key = required_key(self._provider.arm, name)
        return dict.fromkeys(service.key_headers, key) or {"authorization": f"Bearer {key}"}

    def _sign_in(self) -> Signer | None:
        signer = self._provider.service.signer
        try:
            return signer() if signer else None
        except Exception as error:  # Each cloud's library raises its own.
            raise self._not_signed_in(error) from None

    async def sign(self, request: httpx2.Request) -> None:
        if self._signer:
            try:
                request.headers.update(await asyncio.to_thread(self._signer, request))
            except Exception as error:
                raise self._not_signed_in(error) from None

    def _not_signed_in(self, error: Exception) -> RunStopped:
        keys = self._provider.service.keys
        # A library's own words may quote the credential that it could not read.
        cause = str(error) if type(error) is LookupError else type(error).__name__
        other_way = f", or set {keys[0]}" if keys else ""
        return RunStopped(
            f"{self._model} cannot sign in: {cause}. Set up the cloud's credentials{other_way}.",
            Cause.KEY,
        )
