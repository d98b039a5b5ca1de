"""The two arms' tidy samples as lean, sorted rows, of which a million take little room."""

import hashlib
from collections.abc import Sequence

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import ASIDE, check_picked
from nerfwatch.interchange.tidy import LEAN, Form
from nerfwatch.records import Outcome
from nerfwatch.text import listed
from nerfwatch.verdicts.compare.grid import state_of

# Rounds that a live run asks beside the comparison. Against a stored baseline, the baseline's
# fresh sample for round r is in round CHECK + r.
CHECK, RECHECK, DIAGNOSIS = ASIDE, ASIDE + 1, 2 * ASIDE
# The first pass, further rounds, stored samples that fresh ones replaced, and checks of those.
ROLES = pl.Enum(["first", "later", "before", "check"])
CANDIDATE, RUN, ROLE = pl.col("is_candidate"), pl.col("run"), pl.col("role")
COUNTS = ROLE.is_in(["first", "later"])
HAS_NO_KEY = (pl.col("outcome") == Outcome.OK.value) & pl.col("score").is_null()
# The columns that a comparison reads. Most ids and answers are too various to be categories.
FORM: Form = {
    **LEAN,
    **dict.fromkeys(("item", "cluster", "answer", "time"), pl.String),
    "position": pl.Int64,
    "uncached_cost": pl.Float64,
}
_LARGEST_AMOUNT = 1e15
_NAMES_LISTED = 30


def two_arms(samples: pl.DataFrame, baseline: str, candidate: str) -> pl.DataFrame:
    """Their samples, with `is_candidate`."""
    arms = samples["arm"].unique().to_list()
    if not arms:
        raise NerfwatchError("There are no samples to compare. Give results for both models.")
    check_picked(arms, baseline, candidate)
    samples = samples.filter(pl.col("arm").is_in([baseline, candidate]))
    if baseline != candidate:
        return samples.with_columns(is_candidate=pl.col("arm") == candidate)
    if samples["run"].n_unique() < 2:
        raise NerfwatchError(
            f'Baseline and candidate are both "{baseline}", which has only one run. '
            "Name two models, or add a run to compare with the first."
        )
    return samples.with_columns(is_candidate=RUN.max() == RUN)


def unknown_metric(name: str, names: Sequence[str]) -> NerfwatchError:
    return NerfwatchError(f'There is no metric "{name}". Give --metric one of {_quoted(names)}.')


def lean_rows(samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The samples in an order that does not depend on the order they came in, and their ids.

    `item` becomes a place among those ids.
    """
    amounts = pl.col("cost", "uncached_cost", "latency")
    samples = samples.with_columns(pl.when(amounts.is_between(0, _LARGEST_AMOUNT)).then(amounts))
    rows = samples.select(
        pl.col("item").rank("dense") - 1,
        pl.col("is_candidate", "run", "score", "cost", "latency", "output_tokens", "position"),
        pl.col("answer", "reply_id", "cluster"),
        pl.col("outcome", "failure", "served_model").cast(pl.Categorical),
        _as_enum(samples["metric"]),
        _as_enum(samples["family"]),
        price=pl.coalesce("uncached_cost", "cost"),
    )
    rows = rows.with_columns(state=states(rows)).drop("failure")
    results = ("score", "state", "price", "output_tokens", "answer", "reply_id", "latency")
    keys = ("item", "is_candidate", "run", "metric", *results)
    order = rows.select(pl.arg_sort_by(key for key in keys if rows[key].count())).to_series()
    rows = rows[order].set_sorted("item")
    return rows, samples["item"].gather(order.filter(rows["item"].is_first_distinct()))


def questions_of(rows: pl.DataFrame, ids: pl.Series, may_stop: bool) -> pl.DataFrame:
    """A row for each question, in planned order, with each cluster's questions together.

    Questions with no planned order are shuffled, if the rule `may_stop` early among them.
    """
    item, cluster, position = pl.col("item"), pl.col("cluster"), pl.col("position")
    rows = rows.select(
        item,
        position,
        "family",
        cluster.replace("", None),
        own_position=pl.when(CANDIDATE).then(position),
    )
    questions = (
        rows.group_by(item, maintain_order=True)
        .min()
        .with_columns(
            id=ids,
            # A stored baseline was asked in an order of its own.
            position=pl.coalesce("own_position", position),
            unit=pl.coalesce(cluster.rank("dense"), pl.len() + 1 + item),
        )
    )
    if may_stop and questions["position"].has_nulls():
        names = questions.select(pl.coalesce("cluster " + cluster, "question " + pl.col("id")))
        shuffled = [hashlib.sha256(name.encode()).hexdigest() for name in names.to_series()]
        questions = questions.with_columns(position=pl.Series(shuffled))
    start = position.min().over("unit") if questions["cluster"].count() else position
    ordered = questions.sort(start.alias("start"), "unit", position, item)
    return ordered.select("id", item, "family", pl.col("unit").rle_id())


def states(samples: pl.DataFrame) -> pl.Series:
    """Each sample's `State`."""
    kinds = samples.select("outcome", "failure").unique()
    found = pl.Series([state_of(*kind).value for kind in kinds.iter_rows()], dtype=pl.UInt8)
    kinds = kinds.with_columns(state=found)
    on = ["outcome", "failure"]
    return samples.select(on).join(kinds, on, nulls_equal=True, maintain_order="left")["state"]


def with_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `is_copy`. An id that several questions share is a server's constant, not a cache's."""
    if not rows["reply_id"].count() or rows["item"].n_unique() < 2:
        return rows.with_columns(is_copy=False)
    reply = pl.col("reply_id")
    is_own = reply.is_not_null() & (pl.col("item").n_unique().over(reply) == 1)
    return rows.with_columns(is_copy=is_own & ~reply.is_first_distinct())


def under(metric: str) -> pl.Expr:
    """A row with no metric stands for all of them."""
    return pl.col("metric").is_null() | (pl.col("metric").cast(pl.String) == metric)


def with_roles(rows: pl.DataFrame, live: bool, in_order: bool) -> pl.DataFrame:
    """Adds `role`, and `turn`: which of its arm's runs in that role a sample is in, from 1."""
    first, later, before, check = (pl.lit(name, ROLES) for name in ROLES.categories)
    role = first
    if live:
        is_fresh = (~CANDIDATE & RUN.is_between(1, CHECK - 1)).any()
        is_check = (RUN >= CHECK) & (is_fresh | (RUN <= RECHECK))
        role = pl.when(is_fresh & (RUN < 1)).then(before).when(is_check).then(check).otherwise(role)
    rows = rows.with_columns(role=role)
    rows = rows.with_columns(turn=RUN.rank("dense").over(CANDIDATE, ROLE))
    if not in_order:
        return rows
    is_later = (ROLE == "first") & (pl.col("turn") > pl.when(CANDIDATE).then(1).otherwise(2))
    return rows.with_columns(role=pl.when(is_later).then(later).otherwise(ROLE))


def _as_enum(names: pl.Series) -> pl.Series:
    """An empty name is none."""
    known = names.unique().drop_nulls().cast(pl.String).sort()
    return names.cast(pl.Enum(known.filter(known != "")), strict=False)


def _quoted(names: Sequence[str]) -> str:
    return listed([f'"{name}"' for name in names], _NAMES_LISTED)
