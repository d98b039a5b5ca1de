"""Every service that nerfwatch calls. One that is not here is refused."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nerfwatch.providers.api import clouds, openai_models
from nerfwatch.providers.api.chat import (
    ChatWire,
    DeepSeekWire,
    OllamaWire,
    OpenAIChatWire,
    OpenRouterWire,
)
from nerfwatch.providers.api.gemini import GeminiWire, VertexGeminiWire
from nerfwatch.providers.api.messages import BedrockWire, MessagesWire, ResoldWire, VertexWire
from nerfwatch.providers.api.responses import ResponsesWire
from nerfwatch.providers.api.wire import Json, Wire

_AWS_REGION = ("AWS_REGION", "AWS_DEFAULT_REGION")
_AWS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE")
_GOOGLE_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
_GOOGLE_PLACE = (("GOOGLE_CLOUD_PROJECT",), ("GOOGLE_CLOUD_LOCATION",))
_CLAUDE_PLACE = (
    ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
    ("ANTHROPIC_VERTEX_REGION", "CLOUD_ML_REGION"),
)
_AZURE_VERSION = ("AZUREAI_OPENAI_API_VERSION", "OPENAI_API_VERSION")
_AZURE = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZUREAI_AUDIENCE")
USE_VERTEX = "GOOGLE_GENAI_USE_VERTEXAI"


class Unset(LookupError):
    """The variable that an endpoint needs."""


def first_set(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def value_of(names: tuple[str, ...], default: str | None = None) -> str:
    name = first_set(names)
    if value := (os.environ[name].strip() if name else default):
        return value
    raise Unset(names[0])


@dataclass(frozen=True)
class Service:
    """Variables are listed in the order in which they are tried."""

    vendor: str  # Whose price list applies.
    keys: tuple[str, ...]
    urls: tuple[str, ...]
    url: str | Callable[[Wire], str] | None = None  # Where no variable names one.
    wire: Callable[[str], Wire] = ChatWire
    # What comes between the endpoint and the protocol's own path, given the whole endpoint.
    prefix: Callable[[Wire, str], str] = lambda wire, url: ""
    key_headers: tuple[str, ...] = ()  # With none, the key is a bearer token.
    signer: Callable[[], clouds.Signer] | None = None  # Where there is no key.
    headers: Mapping[str, str] = field(default_factory=dict)  # Each with its variable.
    variables: tuple[str, ...] = ()  # Any others that it reads.
    body: Json = field(default_factory=dict)
    top_logprobs: int = 10
    streams: bool = True
    self_hosted: bool = False


def compatible(name: str, url: str | Callable[[Wire], str] | None = None, **more: Any) -> Service:
    """A service that speaks as OpenAI does, with variables named after it."""
    stem = re.sub(r"\W", "_", name.upper())
    usual = Service(name, (f"{stem}_API_KEY",), (f"{stem}_BASE_URL",), url)
    return replace(usual, **more)


def _openai(model: str) -> Wire:
    older = "gpt" in model and not openai_models.is_reasoning(model)
    return OpenAIChatWire(model) if older else ResponsesWire(model)


def _resold_openai(model: str) -> Wire:
    return ResponsesWire(model) if openai_models.is_reasoning(model) else OpenAIChatWire(model)


def _azure_prefix(wire: Wire, url: str) -> str:
    if re.search(r"/openai/v1/?$", url):
        return ""
    version = f"?api-version={value_of(_AZURE_VERSION, '2025-03-01-preview')}"
    if "/deployments/" in url:
        return version
    root = "" if re.search(r"/openai/?$", url) else "/openai"
    return root + (f"/deployments/{wire.model}" if isinstance(wire, ChatWire) else "") + version


def _bedrock_url(wire: Wire) -> str:
    if (region := clouds.aws_region()) is None:
        raise Unset("AWS_REGION")
    return f"https://bedrock-runtime.{region}.amazonaws.com"


def _bedrock_openai_url(wire: Wire) -> str:
    path = "v1" if isinstance(wire, ChatWire) else "openai/v1"
    return f"https://bedrock-mantle.{value_of(_AWS_REGION, 'us-east-2')}.api.aws/{path}"


def _vertex_host(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    prefix = "" if region == "global" else f"{region}-"
    return f"https://{prefix}aiplatform.googleapis.com"


def _place(project: tuple[str, ...], region: tuple[str, ...]) -> str:
    return f"/projects/{value_of(project)}/locations/{value_of(region)}"


def _vertex_gemini_prefix(wire: Wire, url: str) -> str:
    return "/v1beta1" + ("" if first_set(("VERTEX_API_KEY",)) else _place(*_GOOGLE_PLACE))


def _cloudflare_url(wire: Wire) -> str:
    account = value_of(("CLOUDFLARE_ACCOUNT_ID",))
    return f"https://api.cloudflare.com/client/v4/accounts/{account}/ai/v1"


def _qualified(prefix: str, model: str, mark: str) -> str:
    return model if mark in model else prefix + model


SERVICES = {
    "anthropic": compatible(
        "anthropic",
        "https://api.anthropic.com",
        keys=("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
        wire=MessagesWire,
    ),
    "anthropic/azure": Service(
        "azure",
        ("AZUREAI_ANTHROPIC_API_KEY", "AZURE_ANTHROPIC_API_KEY"),
        ("AZUREAI_ANTHROPIC_BASE_URL", "AZURE_ANTHROPIC_BASE_URL"),
        wire=ResoldWire,
        key_headers=("x-api-key", "api-key"),
    ),
    "anthropic/bedrock": Service(
        "aws",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        ("ANTHROPIC_BEDROCK_BASE_URL", "BEDROCK_ANTHROPIC_BASE_URL"),
        _bedrock_url,
        BedrockWire,
        signer=clouds.aws,
        variables=_AWS + _AWS_REGION,
    ),
    "anthropic/vertex": Service(
        "google",
        (),
        ("ANTHROPIC_VERTEX_BASE_URL", "VERTEX_ANTHROPIC_BASE_URL"),
        lambda wire: f"{_vertex_host(value_of(_CLAUDE_PLACE[1]))}/v1",
        VertexWire,
        lambda wire, url: _place(*_CLAUDE_PLACE),
        signer=clouds.google,
        variables=(*_CLAUDE_PLACE[0], *_CLAUDE_PLACE[1], _GOOGLE_FILE),
    ),
    "openai": compatible(
        "openai",
        "https://api.openai.com/v1",
        wire=_openai,
        headers={"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"},
    ),
    "openai/azure": Service(
        "azure",
        ("AZUREAI_OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"),
        ("AZUREAI_OPENAI_BASE_URL", "AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"),
        wire=_resold_openai,
        prefix=_azure_prefix,
        key_headers=("api-key",),
        signer=clouds.azure,
        variables=_AZURE_VERSION + _AZURE,
        top_logprobs=5,
    ),
    "openai/bedrock": Service(
        "aws",
        ("BEDROCK_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
        ("BEDROCK_OPENAI_BASE_URL", "AWS_BEDROCK_BASE_URL"),
        _bedrock_openai_url,
        lambda model: _resold_openai(_qualified("openai.", model, "openai.")),
        variables=_AWS_REGION,
    ),
    "google": Service(
        "google",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
        "https://generativelanguage.googleapis.com",
        GeminiWire,
        lambda wire, url: "/v1beta",
        key_headers=("x-goog-api-key",),
    ),
    "google/vertex": Service(
        "google",
        ("VERTEX_API_KEY",),
        ("GOOGLE_VERTEX_BASE_URL", "VERTEX_BASE_URL"),
        lambda wire: _vertex_host(value_of(_GOOGLE_PLACE[1], "global")),
        VertexGeminiWire,
        _vertex_gemini_prefix,
        key_headers=("x-goog-api-key",),
        signer=clouds.google,
        variables=(*_GOOGLE_PLACE[0], *_GOOGLE_PLACE[1], _GOOGLE_FILE, USE_VERTEX),
    ),
    "openrouter": compatible("openrouter", "https://openrouter.ai/api/v1", wire=OpenRouterWire),
    "cloudflare": compatible(
        "cloudflare",
        url=_cloudflare_url,
        keys=("CLOUDFLARE_API_KEY", "CLOUDFLARE_API_TOKEN"),
        variables=("CLOUDFLARE_ACCOUNT_ID",),
    ),
    "deepseek": compatible("deepseek", "https://api.deepseek.com", wire=DeepSeekWire),
    "fireworks": compatible("fireworks", "https://api.fireworks.ai/inference/v1", top_logprobs=5),
    "grok": compatible(
        "xai",
        "https://api.x.ai/v1",
        keys=("XAI_API_KEY", "GROK_API_KEY"),
        urls=("XAI_BASE_URL", "GROK_BASE_URL"),
        top_logprobs=8,
    ),
    "groq": compatible("groq", "https://api.groq.com/openai/v1"),
    "hf-inference-providers": compatible(
        "hf-inference-providers", "https://router.huggingface.co/v1", keys=("HF_TOKEN",)
    ),
    "litellm-proxy": compatible("litellm-proxy"),
    "meta": compatible(
        "meta",
        "https://api.meta.ai/v1",
        keys=("META_API_KEY", "MODEL_API_KEY"),
        wire=ResponsesWire,
        body={"prompt_cache_retention": "24h"},
    ),
    "mistral": compatible("mistral", "https://api.mistral.ai/v1"),
    "moonshot": compatible("moonshot", "https://api.moonshot.ai/v1"),
    "perplexity": compatible(
        "perplexity",
        "https://api.perplexity.ai/v1",
        wire=lambda model: ResponsesWire(_qualified("perplexity/", model, "/")),
    ),
    "sambanova": compatible("sambanova", "https://api.sambanova.ai/v1"),
    "together": compatible("together", "https://api.together.xyz/v1"),
    "ollama": compatible(
        "ollama",
        "http://localhost:11434/v1",
        wire=OllamaWire,
        variables=("OLLAMA_NUM_PARALLEL",),
        self_hosted=True,
    ),
    "vllm": compatible("vllm", "http://localhost:8000/v1", self_hosted=True),
    "sglang": compatible("sglang", "http://localhost:30000/v1", self_hosted=True),
    # Its streams carry no token counts.
    "llama-cpp-python": compatible(
        "llama-cpp-python", "http://localhost:8000/v1", streams=False, self_hosted=True
    ),
}
