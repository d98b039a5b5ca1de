"""From an arm to its provider. Each is imported on use: Inspect alone takes a second."""

from collections.abc import Iterable

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.provider import Chat, Provider, Usage

# Chat templates add tokens of their own, and Claude Code and some servers add a system prompt.
_ADDED_TOKENS = {"claudecode": 2500}
_TEMPLATE_TOKENS = 500
_TOKENS_A_MESSAGE = 10
_OWN_SETTINGS = {
    "cli_version": ["claudecode"],
    "route": ["claudecode"],
    "sources": ["command", "python"],
}


async def connect(arm: Arm, chats: Iterable[Chat] = ()) -> Provider:
    """The arm's provider, checked as far as it can be without spending."""
    arm.check_name()
    for name, owners in _OWN_SETTINGS.items():
        if getattr(arm, name) and arm.provider not in owners:
            raise NerfwatchError(f"{arm.model} has no use for the setting {name}. Remove it.")
    match arm.provider:
        case "claudecode":
            from nerfwatch.providers.claudecode import ClaudeCode

            cli = ClaudeCode(arm)
            for chat in chats:
                cli.check_chat(chat)
            return cli
        case "command":
            from nerfwatch.providers.program import Command

            return Command(arm)
        case "python":
            from nerfwatch.providers.program import Function

            await (function := Function(arm)).check()
            return function
        case _:
            from nerfwatch.providers.inspect_layer import InspectModel

            await (model := InspectModel(arm)).check()
            return model


def pinned(arm: Arm) -> Arm:
    """The arm with whatever could drift fixed as it is today: an alias, a CLI's version."""
    if arm.provider != "claudecode":
        return arm
    from nerfwatch.providers.claudecode import pin

    return pin(arm)


def most_tokens(arm: Arm, chat: Chat) -> Usage:
    """The most that one call can be billed for. No tokeniser gives more than a token a byte."""
    size = sum(len(text.encode(errors="replace")) + _TOKENS_A_MESSAGE for _, text in chat)
    size += _ADDED_TOKENS.get(arm.provider, _TEMPLATE_TOKENS)
    if arm.on_subscription:
        # The CLI is ended as it starts an extra turn, but that request may already have left.
        return Usage(2 * size + arm.max_tokens, 2 * arm.max_tokens)
    return Usage(size, arm.max_tokens)
