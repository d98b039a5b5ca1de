"""The shape of `nerfwatch.toml`, and errors that name the key at fault."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import Arm, Dollars
from nerfwatch.records import Limits, Settings
from nerfwatch.tables.source import read_text

CONFIG = "nerfwatch.toml"
GENERATED, PROBES = "generated", "probes"
Model = TypeVar("Model", bound=BaseModel)


class ArmTable(Arm):
    prompt_file: str | None = None
    system_file: str | None = None

    @property
    def files(self) -> list[str]:
        return [file for file in (self.prompt_file, self.system_file) if file]


class CompareTable(Settings):
    max_spend: Dollars = 1.0
    rule: Literal["sequential", "fixed"] = "sequential"
    max_drop: float | None = None
    max_cost_increase: float = 25.0
    max_latency_increase: float | None = None
    repeats: int = Field(default=1, ge=1, le=1000)
    seed: int = 0
    max_rounds: int = Field(default=12, ge=1, le=500)
    metrics: tuple[str, ...] = ()  # The scores that decide. Unless set, all of them.
    scale: tuple[float, float] = (0, 1)  # The range of a score.


class WatchTable(Settings):
    arm: str | None = None
    arms: tuple[str, ...] = ()  # For several.
    control: str | None = None
    control_questions: int = Field(default=20, ge=1)
    max_spend: Dollars | None = None  # A day, for all models. Unless set, `lock` estimates it.
    pools: tuple[str, ...] = ()  # Besides the study's own questions.
    pins: dict[str, str] = Field(default_factory=dict)  # For each file of the public pools.
    panel_size: int = Field(default=78, ge=3, le=1000)
    difficulty: int | None = Field(default=None, ge=1, le=12)  # Unless set, a pilot finds it.

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.arm, *self.arms))))

    @property
    def everyone(self) -> tuple[str, ...]:
        """The watched models, and then any control."""
        return (*self.models, self.control) if self.control else self.models

    def model_named(self, name: str | None) -> str:
        """The watched model that `--arm` names, or else the first."""
        if name is not None and name not in self.models:
            raise NerfwatchError(f"--arm takes one of: {', '.join(self.models)}.")
        return name or self.models[0]

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        if not self.models:
            raise ValueError('it names no model. Add arm = "MODEL", or arms = ["MODEL", "OTHER"]')
        if self.control in self.models:
            raise ValueError("the control must not be one of the watched models")
        return self


class Config(Settings):
    questions: str | None = None
    columns: str | None = None
    grader: str | None = None
    judge: str | None = None
    price: tuple[Dollars, Dollars] | None = None  # For models with no known price.
    arms: dict[str, ArmTable] = Field(default_factory=dict)
    limits: Limits = Limits()
    compare: CompareTable = CompareTable()
    watch: WatchTable | None = None


def read_config(path: Path) -> Config:
    try:
        return validated(Config, tomllib.loads(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise NerfwatchError(f"{path} is not valid TOML: {error}. Correct it.") from None


def updated(table: Model, **options: Any) -> Model:
    """`table` with the command-line options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    return validated(type(table), dict(table) | given)


def split_prices(prices: list[str] | None, models: int) -> tuple[Any, list[Any]]:
    """The price for models that have none, and each model's own. One of the two is empty."""
    pairs = [text.split(",") for text in prices or []]
    if any(len(pair) != 2 for pair in pairs) or len(pairs) not in (0, 1, models):
        raise NerfwatchError(
            "--price takes IN,OUT in USD per million tokens, such as 3,15: once, or once a model."
        )
    if len(pairs) > 1:
        return None, pairs
    return pairs[0] if pairs else None, [None] * models


def validated(model: type[Model], values: Mapping[str, Any], file: str | None = None) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A mistyped key also makes the right one missing. The typo is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if isinstance(part, str)]
    where = f"{file}: {'.'.join(path)}" if file else "--" + path[0].replace("_", "-")
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(path[-1].lower(), _keys(), n=1)
        advice = f"Did you mean {close[0]}?" if close else "Remove it."
        if close == path[-1:]:
            advice = "It belongs in another table."
        raise NerfwatchError(f"{where} is not a setting. {advice}")
    if problem["type"] == "missing":
        raise NerfwatchError(f"{where} is missing or incomplete. Add it.")
    raise NerfwatchError(f"{where}: {problem['msg'].removeprefix('Value error, ')}.")


def _keys() -> list[str]:
    tables = (Config, ArmTable, Limits, CompareTable, WatchTable)
    return [key for table in tables for key in table.model_fields]
