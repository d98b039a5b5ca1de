"""The verify job: which calls to make, and when to stop."""

from nerfwatch.jobs.verify.options import study_and_arms
from nerfwatch.jobs.verify.result import Verified, rederive, verified_of, verified_of_files
from nerfwatch.jobs.verify.stored import record_reference
from nerfwatch.jobs.verify.verification import run_verification
