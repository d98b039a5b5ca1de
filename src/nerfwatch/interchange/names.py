"""The names of items and arms: ones that pair up, can be found again, and hold no question."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.peers.rows import PRIVATE, Row
from nerfwatch.interchange.values import respelled
from nerfwatch.tables import CODE, as_text, public_id
from nerfwatch.text import listed

_NAMES_LISTED = 30


def with_plain_names(samples: pl.DataFrame) -> pl.DataFrame:
    return samples.with_columns(plain_names(samples["item"], ids=True), plain_names(samples["arm"]))


def plain_names(cells: pl.Series, *, ids: bool = False) -> pl.Series:
    """Names that pair up, whatever spaces were typed around them and however accents are stored."""

    def plain(spellings: pl.Series) -> pl.Series:
        names = spellings.str.strip_chars().str.normalize("NFC")
        # Pandas and spreadsheets write the id 7 as 7.0.
        return names.str.replace(r"^(\d+)[.,]0$", "${1}") if ids else names

    return respelled(cells, plain)


def check_picked(arms: Collection[str], *picked: str) -> None:
    """Refuse a model that has no samples, or some under a slip in its name: they would be lost."""
    others = {_folded(arm): arm for arm in arms if arm not in picked}
    for name in picked:
        if name not in arms:
            choices = listed([f'"{arm}"' for arm in sorted(arms)], _NAMES_LISTED)
            raise NerfwatchError(f'The samples have no model "{name}". Choose from {choices}.')
        if slip := others.get(_folded(name)):
            raise NerfwatchError(
                f'The samples have both "{name}" and "{slip}". Spell them alike if they are one '
                "model, or else rename one."
            )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def with_public_ids(samples: pl.DataFrame) -> pl.DataFrame:
    """With a hash for each item or cluster that is named by its text."""
    named = [cells for cells in samples.select("item", "cluster") if cells.count()]
    return samples.with_columns(respelled(cells, _public_ids) for cells in named)


def _public_ids(names: pl.Series) -> pl.Series:
    texts = names.filter(~names.str.contains(f"^{CODE}$")).to_list()
    return names.replace(texts, list(map(public_id, texts))) if texts else names


def use_own_ids(logs: Sequence[list[Row]]) -> None:
    """Name questions as their logs do, where every log means the same question by that name."""
    rows = [row for log in logs for row in log]
    if len(logs) == 1 and len({row.get("arm") for row in rows}) == 1:
        return  # Nothing here shows that the name would pair with another log's.
    pairs = {(row.get("item"), as_text(row.get(PRIVATE, {}).get("id"))) for row in rows}
    items, names = Counter(item for item, _ in pairs), Counter(name for _, name in pairs)
    asked = {as_text(row.get(PRIVATE, {}).get("question")) for row in rows}
    own = {
        item: name
        for item, name in pairs
        if items[item] == names[name] == 1
        and public_id(name) == name
        and name not in items
        and name not in asked
    }
    for row in rows:
        row["item"] = own.get(row.get("item"), row.get("item"))
