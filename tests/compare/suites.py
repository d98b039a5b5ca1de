"""What tests of comparisons share."""

import cProfile
from contextlib import contextmanager

import polars as pl


@contextmanager
def calls_to(*names):
    """Counts the calls to nerfwatch's functions of these names, however they were imported."""
    calls = {}
    with cProfile.Profile() as profile:
        yield calls
    for entry in profile.getstats():
        if getattr(entry.code, "co_name", None) in names and "nerfwatch" in entry.code.co_filename:
            calls[entry.code.co_name] = entry.callcount


def run(arm, number, correct, **columns):
    """One run of one arm, over the questions q000, q001 and so on."""
    items = [f"q{index:03}" for index in range(len(correct))]
    marks = pl.Series([None if mark is None else bool(mark) for mark in correct], dtype=pl.Boolean)
    return pl.DataFrame({"item": items, "arm": arm, "run": number, "correct": marks, **columns})


def together(*runs):
    return pl.concat(runs, how="diagonal_relaxed")


def published():
    """model-regress's counts: 38 of 40 against 8 of 40, and a repeat that flips two each way."""
    return together(
        run("a", 1, [1] * 38 + [0] * 2),
        run("a", 2, [1] * 36 + [0] * 2 + [1] * 2),
        run("b", 1, [1] * 8 + [0] * 32),
    )
