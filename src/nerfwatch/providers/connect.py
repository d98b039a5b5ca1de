"""From an arm to its provider. Each is imported on use: Inspect alone takes a second."""

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.provider import Chat, Provider, Usage

# Chat templates add tokens of their own, and some servers add a default system prompt.
_TEMPLATE_TOKENS = 500
_TOKENS_A_MESSAGE = 10


async def connect(arm: Arm) -> Provider:
    """The arm's provider, checked as far as it can be without spending."""
    if not arm.model_id:
        raise NerfwatchError(
            f'"{arm.model}" is neither an arm of this study nor a model. Write a model as '
            "PROVIDER/MODEL, such as anthropic/claude-opus-5-5 or openai-api/SERVICE/MODEL."
        )
    from nerfwatch.providers.inspect_layer import InspectModel

    model = InspectModel(arm)
    await model.check()
    return model


def most_tokens(arm: Arm, chat: Chat) -> Usage:
    """The most that one call can be billed for. No tokeniser gives more than a token a byte."""
    size = sum(len(text.encode(errors="replace")) + _TOKENS_A_MESSAGE for _, text in chat)
    return Usage(size + _TEMPLATE_TOKENS, arm.max_tokens)
