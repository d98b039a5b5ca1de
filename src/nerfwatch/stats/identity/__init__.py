"""Whether two streams of answers come from one model."""

from nerfwatch.stats.identity.answers import Answer, usable_logprobs
from nerfwatch.stats.identity.bets import ERROR_RATE
from nerfwatch.stats.identity.duel import UNRELATED, Duel, Probe
from nerfwatch.stats.identity.wording import Sketch, sketch_vectors, wording_sketch
