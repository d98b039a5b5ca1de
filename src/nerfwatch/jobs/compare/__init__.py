"""The compare job: which calls to make, and when to stop."""

from nerfwatch.jobs.compare.comparison import compare_as_given, estimate_comparison, run_comparison
from nerfwatch.jobs.compare.judging import PAIRWISE_JUDGE, duels_of
from nerfwatch.jobs.compare.options import OPTIONS, require_candidate
from nerfwatch.jobs.compare.plan import ComparePlan
from nerfwatch.jobs.compare.ref import at_ref
from nerfwatch.jobs.compare.result import (
    Compared,
    compared_of,
    compared_of_parts,
    latest_comparison,
    regrade_latest,
    scale_of,
)
from nerfwatch.jobs.compare.stored import store_baseline
