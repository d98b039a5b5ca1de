"""Our own records on disk. It stores them, and makes nothing of them."""

from nerfwatch.ledger.chain import portable
from nerfwatch.ledger.moment import Moment, as_it_stood
from nerfwatch.ledger.notes import (
    Deviation,
    deviations,
    ends_baseline,
    grader_version,
    judge_eras,
    regradings,
    set_aside_after,
    standing,
    watch_runs,
)
from nerfwatch.ledger.store import Ledger, Run, is_run_file, read_run, seen_by
from nerfwatch.ledger.writer import RunWriter, seal_run, timestamp, write_note
