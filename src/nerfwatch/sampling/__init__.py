"""The one runner: concurrency, retries, budget and resume."""

from nerfwatch.records import JUDGE
from nerfwatch.sampling.budget import Amount, Tariff, latest_meters
from nerfwatch.sampling.estimate import CHARACTERS_A_TOKEN, Estimate, estimate, round_up
from nerfwatch.sampling.job import Call, Clock, Job, is_probe, shuffled, utc_now
from nerfwatch.sampling.opening import open_run, public_settings
from nerfwatch.sampling.progress import say
from nerfwatch.sampling.regrade import regrade, regrade_if_outdated
from nerfwatch.sampling.runner import Runner
