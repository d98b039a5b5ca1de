"""From an arm to its provider, and to a connection."""

from collections.abc import Iterable
from importlib import import_module

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.provider import Chat, Connection, Provider

# The module and class of each provider that is no plain API. They are imported on use.
_OWN = {
    "claudecode": (".claudecode.provider", "ClaudeCodeProvider"),
    "command": (".program", "ProgramProvider"),
    "python": (".program", "ProgramProvider"),
    "function": (".program", "GivenProvider"),
    "demo": ("nerfwatch.demo.local_model", "DemoProvider"),
}
_NOT_FOR_ALL = ("sources", "cli_version", "route", "response_format", "extra_body", "extra_headers")


def provider_of(arm: Arm) -> Provider:
    module, name = _OWN.get(arm.provider, (".api.provider", "ApiProvider"))
    provider: Provider = getattr(import_module(module, __package__), name)(arm)
    return provider


async def connect(arm: Arm, chats: Iterable[Chat] = ()) -> Connection:
    provider = provider_of(arm)
    provider.check_name()
    for name in _NOT_FOR_ALL:
        if getattr(arm, name) and name not in provider.own_settings:
            raise NerfwatchError(f"{arm.model} has no use for the setting {name}. Remove it.")
    return await provider.connect(chats)
