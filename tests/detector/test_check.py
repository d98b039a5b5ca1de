from dataclasses import replace

import polars as pl
import pytest
from detector.samples import ITEM, LOW, RUN, SWAP, TOKENS, made, setting

from nerfwatch import NerfwatchError
from nerfwatch.report.watch.text import check_sentence
from nerfwatch.stats.simulate import NO_CHANGE
from nerfwatch.verdicts.watch import Usual

pytestmark = pytest.mark.filterwarnings("error")


def asked(samples, recorded, step=5):
    """Check the runs after the `recorded` ones, a few calls at a time, until it knows."""
    usual, fresh = Usual.of(samples.filter(recorded >= RUN)), samples.filter(recorded < RUN)
    for calls in range(0, len(fresh) + step, step):
        if (check := usual.check(fresh[:calls])).waiting_for != "calls":
            break
    return check


@pytest.mark.parametrize("change", [LOW, SWAP])
def test_a_large_change_is_unusual_within_a_few_calls(change):
    check = asked(made(change, 11, 11), 10)
    assert check.verdict == "unusual" and check.calls <= 25
    assert check_sentence(check).startswith("Not as usual")


def test_lengths_that_move_both_ways_are_not_called_a_change_in_reply_length():
    check = asked(made(replace(SWAP, shift=0, points=0, redrawn=0), 11, 11), 10)
    assert check_sentence(check).startswith("Not as usual, in which questions get long replies.")


def test_usual_states_what_is_ruled_out():
    check = asked(made(days=11), 10)
    assert check.verdict == "usual" and 20 <= check.calls < 78
    assert 0 < check.ruled_out.length_percent < 40 and 0 < check.ruled_out.accuracy_points <= 25
    assert "rules out a fall of" in check_sentence(check)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [(LOW, "unusual"), (replace(SWAP, shift=0), "unusual"), (NO_CHANGE, "usual")],
)
def test_it_answers_from_the_first_day(change, verdict):
    assert asked(made(change, 2, 5), 1, step=39).verdict == verdict


def test_odd_and_changed_runs_are_not_what_is_usual():
    check = asked(made(LOW, 11, 21), 20)
    assert (check.verdict, check.baseline_runs) == ("unusual", 10)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"outcome": "error", "correct": None}, "replies"),
        ({"harness": "new", "output_tokens": TOKENS // 5}, "harness"),
        (
            {name: pl.col(name).shift().over("item") for name in ("output_tokens", "answer")},
            "cache",
        ),
    ],
)
def test_what_it_could_not_see_is_not_usual(edit, reason):
    samples = made(days=11).with_columns(harness=pl.lit("old"))
    check = asked(setting(samples, RUN == 11, **edit), 10)
    assert (check.verdict, check.waiting_for) == ("inconclusive", reason)
    assert check_sentence(check).startswith("Cannot tell")


def test_a_watch_with_no_replies_cannot_be_checked():
    with pytest.raises(NerfwatchError, match="no replies"):
        Usual.of(setting(made(days=2), ITEM > "", outcome="error", correct=None))
