"""An arm's service, endpoint, key and request, worked out without sending anything."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from ipaddress import ip_address
from urllib.parse import urlsplit

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.api import services
from nerfwatch.providers.api.services import SERVICES, Service, Unset, first_set, value_of
from nerfwatch.providers.api.wire import Json, Wire, merged
from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.providers.prices import context_window
from nerfwatch.providers.provider import Chat, Connection, Provider, endpoint_hash
from nerfwatch.providers.secrets import HEADER_LISTS, header_variables, url_secrets
from nerfwatch.records import tools_in

ANY_QUESTION: Chat = [("user", "?")]
_ANY_SERVICE_URL = "INSPECT_EVAL_MODEL_BASE_URL"
# A keyless server on this network that offers one of these is a gateway to a paid model.
_NEVER_FREE = re.compile(r"claude|gemini|grok|gpt-\d|(^|/)o\d", re.IGNORECASE)
_NOT_APIS = ("claudecode", "command", "python")
_PRICE_LISTS = {"grok": "x-ai", "xai": "x-ai", "moonshot": "moonshotai"}
_GROK = re.compile(r"grok-[\w.-]+", re.IGNORECASE)
_GROK_THAT_NEVER_REASONS = re.compile(r"non-reasoning|grok-[23](?!-mini)\b")
_LARGEST_GROK_CONTEXT = 2_000_000
# These decide what is asked or how much one request can buy, so extra_body cannot set them.
_OURS = re.compile(
    r"models?|messages|input|contents|n|best_of|candidate_?count|background|n_predict"
    r"|max_?(completion_?|output_?)?tokens",
    re.IGNORECASE,
)


class ApiProvider(Provider):
    own_settings = ("response_format", "extra_body", "extra_headers")

    def __init__(self, arm: Arm) -> None:
        super().__init__(arm)
        name, self._model = arm.provider, arm.model_id
        within, _, rest = self._model.partition("/")
        if name == "openai-api" or f"{name}/{within}" in SERVICES:
            name, self._model = f"{name}/{within}", rest
        elif name == "google" and os.environ.get(services.USE_VERTEX, "").lower() == "true":
            name = "google/vertex"
        self.name = name
        # An old study still opens, whatever it watched. `check_name` refuses an unknown service.
        self.service: Service = SERVICES.get(name) or services.compatible(name.rpartition("/")[2])

    def check_name(self) -> None:
        super().check_name()
        if self.name not in SERVICES and self.arm.provider != "openai-api":
            known = sorted({*(name.partition("/")[0] for name in SERVICES), *_NOT_APIS})
            close = get_close_matches(self.name, known, 1, cutoff=0.8)
            advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
            raise NerfwatchError(
                f'{self.arm.model}: nerfwatch has no provider "{self.name}". {advice} For any '
                "server that speaks OpenAI's protocol, write openai-api/SERVICE/MODEL."
            )
        if not self._model:
            raise NerfwatchError(f"{self.arm.model} names no model. Write {self.name}/MODEL.")

    @cached_property
    def wire(self) -> Wire:
        return self.service.wire(self._model)

    async def connect(self, chats: Iterable[Chat]) -> Connection:
        from nerfwatch.providers.api.model import ApiModel

        self._check_settings()
        return ApiModel(self)

    def body(self, chat: Chat, arm: Arm | None = None) -> Json:
        arm = arm or self.arm
        if self._ignores_sampling(arm):
            arm = arm.model_copy(update={"temperature": None, "top_p": None})
        return merged(self.wire.body(arm, chat) | self.service.body, arm.extra_body)

    def _ignores_sampling(self, arm: Arm) -> bool:
        """Whether the service would take a temperature or top_p, and do nothing with it."""
        if self.service.vendor != "deepseek":
            return self.name == "moonshot" and "kimi" in self._model
        off = arm.effort == "none" or arm.extra_body.get("thinking") == {"type": "disabled"}
        return not off and (arm.effort is not None or self._model != "deepseek-chat")

    def _is_sent(self, name: str, value: object) -> bool:
        with_it = self.arm.model_copy(update={name: value})
        without = self.arm.model_copy(update={name: None})
        return self.body(ANY_QUESTION, with_it) != self.body(ANY_QUESTION, without)

    def _check_settings(self) -> None:
        arm, efforts = self.arm, self.wire.efforts
        if arm.effort and efforts is not None and arm.effort not in efforts:
            advice = f"Use one of: {', '.join(efforts)}" if efforts else "Remove the setting"
            raise NerfwatchError(f"{arm.model} does not take effort = {arm.effort}. {advice}.")
        inner = [arm.extra_body.get(name) for name in ("generationConfig", "generation_config")]
        tables = [arm.extra_body, *(table for table in inner if isinstance(table, dict))]
        if taken := [key for table in tables for key in table if _OURS.fullmatch(key)]:
            raise NerfwatchError(
                f"{arm.model}: extra_body cannot set {taken[0]}, because the spend cap depends "
                "on it. Remove it. To change the token limit, use the setting max_tokens."
            )
        for name in ("temperature", "top_p", "effort", "response_format"):
            if (value := getattr(arm, name)) is not None and not self._is_sent(name, value):
                other_way = ", or set effort = none" if self._is_sent_unthinking(name) else ""
                raise NerfwatchError(
                    f"{arm.model} would ignore or refuse {name}. Remove that setting{other_way}."
                )

    def _is_sent_unthinking(self, name: str) -> bool:
        plain = ApiProvider(self.arm.model_copy(update={"effort": "none"}))
        return self.least_effort() == "none" and plain._is_sent(name, getattr(self.arm, name))

    def takes_temperature(self) -> bool:
        try:
            return self._is_sent("temperature", 1.0)
        except NerfwatchError:  # Connecting says what is wrong with the arm.
            return False

    def efforts(self) -> tuple[Effort, ...] | None:
        return self.wire.efforts

    def endpoint(self) -> str:
        """The URL up to the protocol's own path. Raises `Unset`."""
        service, names = self.service, (*self.service.urls, _ANY_SERVICE_URL)
        if self.arm.base_url or first_set(names) or service.url is None:
            url = self.arm.base_url or value_of(names)
        else:
            url = service.url if isinstance(service.url, str) else service.url(self.wire)
        return joined(url, service.prefix(self.wire, url))

    def address(self) -> str:
        """The endpoint, or an error that says what to set."""
        try:
            return self.endpoint()
        except Unset as unset:
            raise NerfwatchError(f"{self.arm.model} has no address to call. Set {unset}.") from None

    def conditions(self) -> dict[str, str]:
        with suppress(Unset):
            # Azure's path names the deployment, which is the model and no part of the harness.
            url = self.endpoint().replace(f"/deployments/{self._model}", "")
            return {"endpoint": endpoint_hash(url)}
        return {}

    def _host(self) -> str:
        with suppress(Unset, ValueError):
            return urlsplit(self.endpoint()).hostname or ""
        return ""

    @property
    def header_list(self) -> str | None:
        """The variable from which this vendor's own SDK takes more headers."""
        return HEADER_LISTS.get(self.arm.provider)

    def key_name(self) -> str | None:
        """The variable that the key comes from, if there is a key."""
        return self.arm.api_key_env or first_set(self.service.keys)

    @property
    def is_local(self) -> bool:
        """Whether this is the user's own server, which needs no key."""
        if self.service.self_hosted:
            return self._host() != "ollama.com"
        return self.arm.provider == "openai-api" and not self.key_name() and _is_near(self._host())

    def is_free(self) -> bool:
        if self.arm.provider == "openai-api" and not self.key_name():
            self.address()  # Only that can tell, so its lack is the first thing to put right.
        if not self.is_local:
            return False
        if self.service.self_hosted:
            return True
        has_secret = header_variables(self.arm) or url_secrets(self.endpoint())
        return not (has_secret or _NEVER_FREE.search(self._model))

    def longest_reply(self, chat: Chat = ()) -> int:
        """xAI's token limit leaves out reasoning and tool calls. Only the context bounds those."""
        grok = _GROK.search(self._model)
        if not grok and self.service.vendor != "xai":
            return self.arm.max_tokens
        plain = self.arm.effort == "none" or _GROK_THAT_NEVER_REASONS.search(self._model)
        if plain and not tools_in(chat):
            return self.arm.max_tokens
        return context_window("x-ai", grok[0] if grok else self._model) or _LARGEST_GROK_CONTEXT

    def most_at_once(self) -> int | None:
        if self.service.vendor != "ollama" or self._host() == "ollama.com":
            return None
        slots = os.environ.get("OLLAMA_NUM_PARALLEL", "")
        return max(int(slots), 1) if slots.isdecimal() else 1

    def vendor_and_model(self) -> tuple[str, str]:
        return _PRICE_LISTS.get(self.service.vendor, self.service.vendor), self._model

    def key_variable(self) -> str | None:
        if self.key_name() or self.is_local or self.service.signer:
            return self.key_name()
        usual = [name for name in self.service.keys if name.endswith("_API_KEY")]
        return (usual or self.service.keys)[0]

    def variables(self) -> list[str]:
        service = self.service
        keys = [self.arm.api_key_env] if self.arm.api_key_env else service.keys
        others = [*service.urls, _ANY_SERVICE_URL, *service.headers.values(), *service.variables]
        others += filter(None, [self.header_list])
        return [*keys, *others, *header_variables(self.arm)]


def joined(url: str, more: str) -> str:
    """`url` with more path and query. Where both give a parameter, the user's own stands."""
    start, _, query = url.partition("?")
    path, _, added = more.partition("?")
    if added and f"{added.partition('=')[0]}=" not in query:
        query = f"{query}&{added}".lstrip("&")
    return start.rstrip("/") + path + (f"?{query}" if query else "")


def _is_near(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_private
    return host in ("localhost", "host.docker.internal")
