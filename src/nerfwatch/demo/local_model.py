"""The demo's models, as the Inspect provider `demo`.

Inspect imports this module whenever it looks up any model, so the engine is imported on first use.
"""

import asyncio
from typing import TYPE_CHECKING

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from nerfwatch.errors import NerfwatchError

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


@modelapi(name="demo")
class DemoModel(ModelAPI):
    """SmolLM2-135M-Instruct on the CPU, as published or with its weights rounded."""

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        **client_settings: object,
    ) -> None:
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())
        self._engine = _engine(model_name)

    def max_connections(self) -> int:
        return 64

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        pending = self._engine.submit(
            [(message.role, message.text) for message in input],
            config.max_tokens or MAX_TOKENS,
            TEMPERATURE if config.temperature is None else config.temperature,
        )
        completion = await asyncio.wrap_future(pending)
        output = ModelOutput.from_content(
            self.model_name, completion.text, "stop" if completion.finished else "max_tokens"
        )
        output.usage = ModelUsage(
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            total_tokens=completion.input_tokens + completion.output_tokens,
        )
        return output


def _engine(name: str) -> "Engine":
    if name not in _BITS:
        known = ", ".join(f"demo/{model}" for model in _BITS)
        raise NerfwatchError(f'unknown model "demo/{name}". Use one of: {known}.')
    try:
        from nerfwatch.demo.local_engine import load_engine
    except ModuleNotFoundError as error:
        raise NerfwatchError(
            f"the demo's model needs {error.name}, which is not installed. "
            'In your clone, run `uv sync --extra demo` or `pip install ".[demo]"`.'
        ) from error
    return load_engine(name, _BITS[name])
