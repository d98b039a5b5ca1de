"""The watch job: from a pool of questions to a daily run."""

from nerfwatch.jobs.watch.baseline import accept
from nerfwatch.jobs.watch.check import Checked, check_study
from nerfwatch.jobs.watch.daily import DayRun, anything_due, is_done, run_day
from nerfwatch.jobs.watch.disclosures import audit_sentences, namely
from nerfwatch.jobs.watch.history import registration_order
from nerfwatch.jobs.watch.lock import (
    LOCK,
    REGISTRATION,
    Goal,
    Lock,
    broken_record,
    locked_panel,
    panel_path,
    questions_here,
    read_lock,
    watched_arms,
)
from nerfwatch.jobs.watch.past import whole_history
from nerfwatch.jobs.watch.plan import SLOTS
from nerfwatch.jobs.watch.roster import lock_notes, model_of
from nerfwatch.jobs.watch.status import (
    StudyStatus,
    files_status,
    samples_status,
    study_status,
    with_the_rest,
)
