"""The demo's models, as the provider `demo`. The engine is slow to import, so that waits."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import Arm, Chat, Connection, Provider
from nerfwatch.records import Reply, Usage

if TYPE_CHECKING:
    from nerfwatch.demo.local_engine import Engine

BASELINE = "demo/smollm2-135m"
CANDIDATE = "demo/smollm2-135m-3bit"
MAX_TOKENS = 32
TEMPERATURE = 0.3

_BITS = {"smollm2-135m": None, "smollm2-135m-4bit": 4, "smollm2-135m-3bit": 3}


def prepare() -> None:
    """Download, convert and load both models, so that no sample's latency includes it."""
    for model in (BASELINE, CANDIDATE):
        _engine(model.removeprefix("demo/"))


class DemoProvider(Provider):
    async def connect(self, chats: Iterable[Chat]) -> Connection:
        return DemoModel(self.arm)

    def takes_temperature(self) -> bool:
        return True

    def is_free(self) -> bool:
        return True


class DemoModel(Connection):
    """SmolLM2-135M-Instruct on the CPU, as published or with its weights rounded."""

    def __init__(self, arm: Arm) -> None:
        for name in ("effort", "top_p", "base_url"):
            if getattr(arm, name) is not None:
                raise NerfwatchError(f"{arm.model} has no use for the setting {name}. Remove it.")
        self._arm, self._engine = arm, _engine(arm.model_id)

    async def ask(self, chat: Chat) -> Reply:
        arm = self._arm
        temperature = TEMPERATURE if arm.temperature is None else arm.temperature
        pending = self._engine.submit(list(chat), arm.max_tokens, temperature, arm.logprobs)
        done = await asyncio.wrap_future(pending)
        stop = "stop" if done.finished else "max_tokens"
        usage = Usage(done.input_tokens, done.output_tokens)
        return Reply(done.text, stop, arm.model_id, usage, logprobs=done.logprobs)


def _engine(name: str) -> "Engine":
    if name not in _BITS:
        known = ", ".join(f"demo/{model}" for model in _BITS)
        raise NerfwatchError(f'There is no model "demo/{name}". Use one of: {known}.')
    try:
        from nerfwatch.demo.local_engine import load_engine
    except ModuleNotFoundError as error:
        raise NerfwatchError(
            f"The demo's model needs {error.name}, which is not installed. "
            'In your clone, run `uv sync --extra demo` or `pip install ".[demo]"`.'
        ) from error
    return load_engine(name, _BITS[name])
