"""A free dry run, which shows the request that the CLI would send.

The CLI resolves aliases, drops or lowers settings and adds text of its own without a word, and
differently in each version. So it is run once against a port of ours, with a made-up credential.
"""

import json
import re
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.providers.claudecode.access import TOKEN
from nerfwatch.providers.claudecode.binary import OLDEST, START_SECONDS
from nerfwatch.providers.claudecode.call import Command, start
from nerfwatch.providers.claudecode.isolation import scratch_folder

# A version that took questions for commands would not send this one as it is.
_QUESTION = "/help @question.txt ultrathink"
_DATE = re.compile(r"(?<=date is )\d{4}-\d\d-\d\d")
_OPEN_FACTS = {
    "platform": r"Platform: (\w+)",
    "kernel": r"OS Version: (.+)",
    "in a git repository": r"Is a git repository: (\w+)",
}
_HASHED_FACTS = {
    "working directory (hashed)": r"working directory: (.+)",
    "e-mail (hashed)": r"email address is (\S+)",
}


@dataclass(frozen=True)
class Rehearsal:
    model: str  # The full id, if an alias was asked for.
    effort: str | None
    thinking: Mapping[str, object] | None
    facts: Mapping[str, str]  # What the CLI's own text says about the machine. Safe to publish.


def rehearse(command: Command) -> Rehearsal:
    """Raises `NerfwatchError` if the request is not the one that `command` asks for."""
    model, body = _capture(command)
    contents = [body.get("system", []), *(turn["content"] for turn in body.get("messages", []))]
    added = [text for content in contents for text in _texts(content)]
    if not model or _QUESTION not in added or body.get("tools"):
        raise NerfwatchError(
            f"Claude Code {command.binary.version} did not send a trial question as it was given. "
            f"Check this machine's managed Claude Code settings, or try cli_version = {OLDEST!r} "
            f"after `nerfwatch claude install {OLDEST}`."
        )
    added.remove(_QUESTION)
    effort, thinking = body.get("output_config", {}).get("effort"), body.get("thinking")
    for name, asked, sent in [
        ("effort", command.effort, effort),
        ("max_tokens", command.max_tokens, body.get("max_tokens")),
    ]:
        if asked is not None and asked != sent:
            raise NerfwatchError(
                f"claudecode/{model} would not be sent {name} = {asked}: Claude Code "
                + (f"changes it to {sent}. Use that." if sent else "drops it. Remove the setting.")
            )
    if (budget := (thinking or {}).get("budget_tokens", 0)) >= command.max_tokens:
        raise NerfwatchError(
            f"claudecode/{model} is given {budget} tokens to think. Set max_tokens above that."
        )
    return Rehearsal(model, effort, thinking, _facts("\n".join(added), body))


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    return [content] if isinstance(content, str) else [part.get("text", "") for part in content]


def _facts(text: str, body: Mapping[str, Any]) -> dict[str, str]:
    # Salted with the account's id, which is never published, so that a guess cannot be checked.
    salt = re.findall(r'"account_uuid":"(.*?)"', body.get("metadata", {}).get("user_id", ""))
    facts = {"added text (hashed)": content_hash([salt, _DATE.sub("", text)])[:12]}
    for name, pattern in (_OPEN_FACTS | _HASHED_FACTS).items():
        if found := re.search(pattern, text):
            facts[name] = found[1] if name in _OPEN_FACTS else content_hash([salt, found[1]])[:12]
    return facts


def _capture(command: Command) -> tuple[str | None, dict[str, Any]]:
    with scratch_folder() as folder, _listener() as (url, bodies):
        # The account's details shape the request. Its credential is elsewhere, and stays there.
        with suppress(FileNotFoundError):
            shutil.copy(command.access.folder / ".claude.json", folder)
        made_up = dict.fromkeys(command.access.credential or [TOKEN], "rehearsal")
        access = replace(command.access, folder=folder, credential=made_up)
        with start(
            replace(command, access=access, network={"ANTHROPIC_BASE_URL": url}), ""
        ) as call:
            timer = threading.Timer(START_SECONDS, call.end)
            timer.start()
            try:
                model = call.ask(_QUESTION).setup.get("model")
            finally:
                timer.cancel()
    return model, json.loads(bodies[0]) if bodies else {}


@contextmanager
def _listener() -> Iterator[tuple[str, list[bytes]]]:
    """A loopback URL that keeps each request's body and answers with an error."""
    prefix = f"/{secrets.token_hex(8)}"  # Other users of the machine can reach the port.
    bodies: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if self.path.partition("?")[0] == f"{prefix}/v1/messages":
                bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_error(500)

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}{prefix}", bodies
        finally:
            server.shutdown()
