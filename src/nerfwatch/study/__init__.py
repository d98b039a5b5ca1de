"""A study's folder: its configuration and its deviations."""

from nerfwatch.study.config import (
    CONFIG,
    GENERATED,
    PROBES,
    CompareTable,
    Config,
    WatchTable,
    split_prices,
    updated,
    validated,
)
from nerfwatch.study.deviations import (
    DEVIATIONS,
    HEADING,
    checked_reason,
    record_deviation,
    standing_ids,
    withdraw,
)
from nerfwatch.study.study import Study, read_prompt, require_private
