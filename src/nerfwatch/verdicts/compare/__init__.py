"""Is the candidate worse than the baseline?"""

from nerfwatch.verdicts.compare.analysis import Analysis, analyse
from nerfwatch.verdicts.compare.broken import to_diagnose
from nerfwatch.verdicts.compare.decision import Step
from nerfwatch.verdicts.compare.describe import describe
from nerfwatch.verdicts.compare.grid import Cells, Grid, Side, State, row_means, state_of
from nerfwatch.verdicts.compare.preference import (
    Duel,
    baseline_round,
    believed,
    is_hopeless,
    judge_summary,
    scored,
)
from nerfwatch.verdicts.compare.ranking import ranked, recommended
from nerfwatch.verdicts.compare.result import ArmSummary, Comparison, JudgeSummary, Part
from nerfwatch.verdicts.compare.rows import CHECK, DIAGNOSIS, FORM, RECHECK, unknown_metric
from nerfwatch.verdicts.compare.stopping import first_stop
from nerfwatch.verdicts.compare.terms import MOST_ROUNDS, Terms, too_many_failed
from nerfwatch.verdicts.compare.verdict import RULE_VERSION, compare
