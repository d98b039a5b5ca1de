"""An arm: a model with its settings and prompt."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, JsonValue, field_validator

from nerfwatch.programs.place import Place

# Room for a reasoning model to think, and within the output limit of current hosted models.
DEFAULT_MAX_TOKENS = 16_000
VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
_FRAMING_HEADERS = ("content-length", "transfer-encoding", "connection")

Dollars = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


class Arm(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    model: str = Field(min_length=1)
    prompt: str | None = None
    system: str | None = None
    effort: Effort | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int = Field(default=DEFAULT_MAX_TOKENS, gt=0, le=10**9)
    base_url: str | None = None
    api_key_env: str | None = None
    price: tuple[Dollars, Dollars] | None = None
    # Asks for the first token's likeliest rivals. A host that has none still answers.
    logprobs: bool = False
    response_format: dict[str, JsonValue] | None = None
    extra_body: dict[str, JsonValue] = {}
    extra_headers: dict[str, str] = {}  # ${NAME} in a value stands for that variable.
    # The user's own program.
    sources: tuple[str, ...] = ()
    place: InstanceOf[Place] | None = Field(default=None, exclude=True)  # No file can set it.
    # Claude Code.
    cli_version: str | None = None
    route: Literal["subscription", "api-key"] | None = None

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_id(self) -> str:
        return self.model.partition("/")[2]

    @property
    def schema_wanted(self) -> Any:
        """The JSON schema in `response_format`, if there is one."""
        wanted: Any = (self.response_format or {}).get("json_schema", {})
        return wanted.get("schema")

    @field_validator("response_format")
    @classmethod
    def _check_format(cls, wanted: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        match wanted:
            case None | {"type": "json_schema", "json_schema": {"name": str(), "schema": dict()}}:
                return wanted
            case {"type": "json_object"} if len(wanted) == 1:
                return wanted
        raise ValueError(
            'write {type = "json_object"}, or {type = "json_schema", json_schema = {name = "...", '
            "schema = {...}}}"
        )

    @field_validator("extra_headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or name.lower() in _FRAMING_HEADERS:
                raise ValueError("one of these is not the name of a header that can be set")
            # Settings are committed, so a key cannot be one.
            if _CREDENTIAL_HEADER.search(name) and not VARIABLE.search(value):
                raise ValueError(f"put the value of {name} in a variable, and write ${{NAME}} here")
        return headers

    def settings(self) -> dict[str, Any]:
        """All that decides what is sent. A new price or key does not make a new arm."""
        unsent = {"price", "api_key_env"}
        return self.model_dump(mode="json", exclude=unsent, exclude_defaults=True) | {
            "max_tokens": self.max_tokens
        }
