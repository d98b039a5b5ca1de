"""Samples in the tidy form: from ledgers, result files and other tools' logs, and out again."""

from nerfwatch.interchange.export import export
from nerfwatch.interchange.ledgers import ASIDE, samples_of
from nerfwatch.interchange.names import check_picked
from nerfwatch.interchange.results import read_many
from nerfwatch.interchange.scores import one_row_a_sample
from nerfwatch.interchange.tidy import LEAN, tidy
