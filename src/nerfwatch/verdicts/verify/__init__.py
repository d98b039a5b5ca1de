"""Is this endpoint the model that it claims to be?"""

from nerfwatch.verdicts.verify.heard import Heard
from nerfwatch.verdicts.verify.result import Difference, Tell, Verification
from nerfwatch.verdicts.verify.trial import DIFFERENT_FROM, MOST_LOST, RULE_VERSION, Trial, replay
from nerfwatch.verdicts.verify.verdict import NO_LOGPROBS, judged, verify
