"""The names of items and arms: ones that pair up, can be found again, and hold no question."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from nerfwatch.interchange.peers.rows import PRIVATE, Row
from nerfwatch.tables import CODE, as_text, public_id


def with_plain_names(samples: pl.DataFrame) -> pl.DataFrame:
    return samples.with_columns(plain_names(samples["item"], ids=True), plain_names(samples["arm"]))


def plain_names(cells: pl.Series, *, ids: bool = False) -> pl.Series:
    """Names that pair up, whatever spaces were typed around them and however accents are stored."""
    spellings = cells.unique()
    names = spellings.str.strip_chars().str.normalize("NFC")
    if ids:  # Pandas and spreadsheets write the id 7 as 7.0.
        names = names.str.replace(r"^(\d+)[.,]0$", "${1}")
    return cells if names.equals(spellings) else cells.replace(spellings, names)


def with_public_ids(samples: pl.DataFrame) -> pl.DataFrame:
    """With a hash for each item or cluster that is named by its text."""
    for cells in samples.select("item", "cluster"):
        if not cells.count():
            continue
        texts = cells.filter(~cells.str.contains(f"^{CODE}$")).unique().to_list()
        if texts:
            samples = samples.with_columns(cells.replace(texts, list(map(public_id, texts))))
    return samples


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
