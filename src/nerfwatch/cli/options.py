"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.study.study import Study


def option(help: str, metavar: str | None = None, name: str | None = None) -> Any:
    return Option(*filter(None, [name]), help=help, metavar=metavar, show_default=False)


AsJson = Annotated[bool, option("Print one JSON document.", name="--json")]
From = Annotated[
    list[Path] | None, option("Analyse a result file; call no model. Repeatable.", "FILE", "--from")
]
Questions = Annotated[Path | None, option("CSV, TSV, JSON, JSON Lines, YAML or XLSX.", "FILE")]
Columns = Annotated[str | None, option("Which column is what: prompt=NAME,target=NAME.", "MAP")]
Grader = Annotated[
    str | None,
    option("exact, contains, regex, number, choice, math, json, json-schema or rubric.", "NAME"),
]
Judge = Annotated[str | None, option("The model that grades rubrics.", "MODEL")]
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
Reason = Annotated[str, option("Why. It goes on record.", "TEXT")]


def split_prices(prices: list[str] | None, models: int) -> tuple[Any, list[Any]]:
    """The price for models that have none, and each model's own. One of the two is empty."""
    pairs = [text.split(",") for text in prices or []]
    if any(len(pair) != 2 for pair in pairs) or len(pairs) not in (0, 1, models):
        raise NerfwatchError(
            "--price takes IN,OUT in USD per million tokens, such as 3,15: once, or once a model."
        )
    return pairs[0] if len(pairs) == 1 else None, pairs if pairs[1:] else [None] * models


def open_study(**options: Any) -> "Study":
    """The study in this folder, with the options that were given in place of its settings."""
    from dataclasses import replace

    from nerfwatch.study.config import updated
    from nerfwatch.study.study import Study

    study = Study.open()
    config = study.config
    tables = {
        name: updated(getattr(config, name), **options.pop(name))
        for name in ("limits", "compare")
        if name in options
    }
    return replace(study, config=updated(config, **tables, **options))
