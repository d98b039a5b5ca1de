"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from nerfwatch.study import Study


def option(help: str, metavar: str | None = None, name: str | None = None) -> Any:
    return Option(*filter(None, [name]), help=help, metavar=metavar, show_default=False)


AsJson = Annotated[bool, option("Print one JSON document.", name="--json")]
Details = Annotated[bool, option("Show everything, with the method.", name="--details")]
From = Annotated[
    list[Path] | None,
    option("Read results from a file, and call no model. Repeatable.", "FILE", "--from"),
]
Questions = Annotated[
    Path | None, option("The questions, as CSV, TSV, JSON, JSON Lines, YAML or XLSX.", "FILE")
]
Columns = Annotated[str | None, option("Name the columns: prompt=NAME,target=NAME.", "MAP")]
Grader = Annotated[
    str | None,
    option(
        "How to grade replies: exact, number, json, rubric, pairwise, tool-call, "
        "python/FILE.py:FUNCTION and others.",
        "NAME",
    ),
]
Judge = Annotated[
    str | None, option("The model that grades rubrics or picks the better reply.", "MODEL")
]
MaxSpend = Annotated[float | None, option("The hard cap on spend.", "USD")]
Prices = Annotated[
    list[str] | None,
    option(
        "USD per million tokens, for models with no known price. Give it once for each model to "
        "price them all.",
        "IN,OUT",
        "--price",
    ),
]
MaxTokens = Annotated[int | None, option("The limit on output tokens. Default 16000.", "N")]
Temperature = Annotated[float | None, option("The sampling temperature.", "T")]
Effort = Annotated[str | None, option("The reasoning effort, such as low or high.", "LEVEL")]
BaseUrl = Annotated[str | None, option("The provider's endpoint.", "URL")]
Reason = Annotated[str, option("The reason, which goes on record.", "TEXT")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each parameter that is a dataclass spread out as an option for each field."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    spread = {name: each for name, each in own.items() if name not in groups}
    for group in groups.values():
        spread |= signature(group).parameters

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field) for field in signature(group).parameters))
        command(**given)

    gathered.__signature__ = Signature(list(spread.values()))  # type: ignore[attr-defined]
    gathered.__annotations__ = {name: each.annotation for name, each in spread.items()}
    return gathered


def open_study(**options: Any) -> "Study":
    """The study in this folder, with the options that were given in place of its settings."""
    from nerfwatch.study import Study, updated

    study = Study.open()
    return replace(study, config=updated(study.config, **options))
