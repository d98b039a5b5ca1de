"""The provider for `claudecode/MODEL`."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.files import content_hash
from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.providers.claudecode.access import access_for
from nerfwatch.providers.claudecode.binary import find
from nerfwatch.providers.claudecode.call import Command, start
from nerfwatch.providers.claudecode.isolation import NETWORK, SWITCHES, inherited
from nerfwatch.providers.claudecode.outcome import overage, reply_of
from nerfwatch.providers.claudecode.rehearsal import Rehearsal, rehearse
from nerfwatch.providers.provider import CallFailed, Chat, Connection
from nerfwatch.records import Failure, Reply
from nerfwatch.records.chat import TOOL_USE, TOOLS

EFFORTS: tuple[Effort, ...] = ("low", "medium", "high", "xhigh", "max")


class ClaudeCode(Connection):
    """Asks each question in a `claude -p` of its own, cut off from the user's files."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._command, self._rehearsal = _prepare(arm)
        self._context = content_hash(self._rehearsal.facts)[:12]
        self._stop: str | None = None
        self.machine_context = self._rehearsal.facts  # Those behind each reply's `context`.
        self.harness = {
            "cli_version": self._command.binary.version,
            "route": self._command.access.route,
            "flags": self._command.flags,
            "variables": dict(SWITCHES),
            "effort": self._rehearsal.effort,
            "thinking": self._rehearsal.thinking,
        }

    def check_chat(self, chat: Chat) -> None:
        """Refuse a chat that the CLI cannot send as it is."""
        if any(role in (TOOLS, TOOL_USE) for role, _ in chat):
            raise NerfwatchError(
                f"{self._arm.model} cannot be sent a question's tools. Use the model as "
                "anthropic/MODEL."
            )
        if [role for role, _ in chat if role != "system"] != ["user"]:
            raise NerfwatchError(
                f"{self._arm.model} takes one question at a time, with no earlier turns. Remove "
                "the chat history, or use the model as anthropic/MODEL."
            )

    async def ask(self, chat: Chat) -> Reply:
        if self._stop:
            raise RunStopped(self._stop, Cause.METERS)
        self.check_chat(chat)
        question = next(text for role, text in chat if role == "user")
        if not question.strip():  # The CLI would send words of its own in its place.
            raise CallFailed(Failure.BAD_REQUEST, "empty question", billed=False)
        system = "\n\n".join(text for role, text in chat if role == "system") or self._arm.system
        # A thread for each call, so that a busy event loop cannot let an extra turn run on.
        thread = ThreadPoolExecutor(1)
        with start(self._command, system or "") as call:
            pending = thread.submit(call.ask, question)
            thread.shutdown(wait=False)
            transcript = await asyncio.wrap_future(pending)
        # This reply is paid for, so it is kept, and the next call is the one to be refused.
        self._stop = self._stop or overage(transcript)
        return reply_of(transcript, self._command, self._context)


def pin(arm: Arm) -> Arm:
    """The arm with its CLI version, route and full model id filled in. It calls no model."""
    command, _ = _prepare(arm)
    return arm.model_copy(
        update={
            "model": f"{arm.provider}/{command.model}",
            "cli_version": command.binary.version,
            "route": command.access.route,
        }
    )


def _prepare(arm: Arm) -> tuple[Command, Rehearsal]:
    _check_settings(arm)
    binary = find(arm.cli_version)
    network = inherited((*NETWORK, "ANTHROPIC_BASE_URL"))
    if arm.base_url:
        network["ANTHROPIC_BASE_URL"] = arm.base_url
    endpoint = network.get("ANTHROPIC_BASE_URL")
    if endpoint and not endpoint.lower().startswith(("http://", "https://")):
        raise NerfwatchError(
            f"{arm.model}: its address is not a URL. Start base_url or ANTHROPIC_BASE_URL with "
            "https://."
        )
    access = access_for(arm, binary)
    command = Command(binary, access, arm.model_id, arm.effort, arm.max_tokens, network)
    rehearsal = rehearse(command)
    return replace(command, model=rehearsal.model), rehearsal


def _check_settings(arm: Arm) -> None:
    if not re.fullmatch(r"\w[\w.:@/\[\]-]{0,200}", arm.model_id):
        raise NerfwatchError(
            f"{arm.model!r} names no model. Write claudecode/claude-opus-5-5, or an alias such as "
            "claudecode/opus."
        )
    for name in ("temperature", "top_p"):
        if getattr(arm, name) is not None:
            raise NerfwatchError(f"{arm.model}: Claude Code cannot set {name}. Remove the setting.")
    if arm.effort and arm.effort not in EFFORTS:
        raise NerfwatchError(
            f"{arm.model}: Claude Code has no effort {arm.effort!r}. Use {', '.join(EFFORTS)}."
        )
