import contextlib
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nerfwatch
from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.results import read_many, read_samples
from nerfwatch.interchange.tidy import COLUMNS, tidy

DAY = date(2026, 3, 14)
CLEAN = "item,arm,run,correct,cost\n007,a,2026-03-14,1,0.5\n8,a,2026-03-14,0,\n"


def samples(**columns):
    size = len(next(iter(columns.values())))
    plain = {"item": range(size), "arm": ["a"] * size, "run": [0] * size, "correct": [1] * size}
    return tidy(plain | columns)


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("correct", ["TRUE", "yes", " pass", "1.0", "WAHR"], [True] * 5),
        ("correct", [0.0, 1.0, float("nan")], [False, True, None]),
        ("correct", ["0", "NA", ""], [False, None, None]),
        ("item", [7.0, 1.5], ["7", "1.5"]),
        ("item", ["007", "NA"], ["007", "NA"]),
        ("run", ["1", "2.0"], [1, 2]),
        ("run", ["14/03/2026", "01/03/2026"], [DAY, date(2026, 3, 1)]),
        ("run", ["3/14/2026", "14 Mar 2026", "2026/03/14", "2026-03-13T23:00-05:00"], [DAY] * 4),
        ("run", ["01.03.2026"], [date(2026, 3, 1)]),
        ("run", [20260314], [DAY]),
        ("run", [46095], [DAY]),
        ("run", [1773500000], [DAY]),
        ("run", [datetime(2026, 3, 15, 1, tzinfo=timezone(timedelta(hours=9)))], [DAY]),
        ("cost", ["0,5", "1,250", "1.234,5", "n/a"], [0.5, 1.25, 1234.5, None]),
        ("cost", ["$0.5", "1,234.5", "1e-3"], [0.5, 1234.5, 0.001]),
        ("output_tokens", ["1,200", "1\u00a0200", "12.0"], [1200, 1200, 12]),
        (
            "outcome",
            ["Timeout", "truncated", "cut_off", None],
            ["error", "cut-off", "cut-off", "ok"],
        ),
    ],
)
def test_usual_spellings_are_understood(column, cells, expected):
    assert samples(**{column: cells})[column].to_list() == expected


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("correct", [1.0, 0.7]),
        ("item", ["a", None]),
        ("run", ["01/01/2026", "01/02/2026"]),
        ("run", ["2026-03-14", "3"]),
        ("run", ["2026-03-14", "March"]),
        ("run", [1.0, 1.5]),
        ("cost", ["1", "1,234"]),
        ("cost", ["1", "about 2"]),
        ("latency", [1, -1]),
        ("output_tokens", ["30", "1.000"]),
        ("outcome", ["ok", "banana"]),
    ],
)
def test_an_unclear_value_is_refused_with_its_row(column, cells):
    with pytest.raises(NerfwatchError, match=f"row 2: {column} is"):
        samples(**{column: cells})


def test_a_failed_call_is_never_a_wrong_answer():
    frame = samples(correct=[0, 0, None, None], outcome=["error", "rejected", None, "refusal"])
    assert frame.select("correct", "outcome").rows() == [
        (None, "error"),
        (None, "rejected"),
        (None, "error"),
        (False, "refused"),
    ]


def test_a_pandas_frame_is_taken():
    pandas = pytest.importorskip("pandas")
    days = pandas.to_datetime(["2026-03-14"] * 2)
    frame = pandas.DataFrame({"Item": [1, 2], "arm": "a", "run": days, "correct": [1, None]})
    assert tidy(frame).equals(samples(item=[1, 2], run=[DAY, DAY], correct=[True, None]))


cells = st.sampled_from(
    [
        ["1", "0"],
        [1, None],
        [0.0, 1.0],
        [True, False],
        [DAY, DAY],
        ["ok", ""],
        [[1], []],
        [None] * 2,
    ]
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from(list(COLUMNS)), cells, min_size=1, max_size=3))
def test_any_frame_is_refused_or_comes_out_tidy_for_good(columns):
    with contextlib.suppress(NerfwatchError):
        once = samples(**columns)
        assert once.drop("run").schema == {k: v for k, v in COLUMNS.items() if k != "run"}
        assert tidy(once).equals(once)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", CLEAN),
        (
            "r.csv",
            "\ufeffMarch\n\nItem;Arm;Run;Correct;Cost\n007;a;14.03.2026;WAHR;0,5\n"
            "8;a ;14.03.2026;FALSCH",
        ),
        (
            "r.xlsx",
            [
                ["item", "arm", "run", "correct", "cost"],
                ["007", "a", DAY, True, 0.5],
                [8, "a", DAY, False],
            ],
        ),
        (
            "r.jsonl",
            '{"item": "007", "model": "a", "date": "2026-03-14", "correct": true, "cost": 0.5}\n'
            '{"item": 8, "model": "a", "date": "2026-03-14", "correct": 0}',
        ),
    ],
)
def test_results_read_the_same_however_they_were_saved(file, name, content):
    expected = samples(item=["007", "8"], run=[DAY, DAY], correct=[1, 0], cost=[0.5, None])
    assert read_samples(file(name, content)).equals(expected)


def test_an_error_names_the_file_and_the_true_line(file):
    with pytest.raises(NerfwatchError, match=r"r\.csv, line 5: correct is 'maybe'"):
        read_samples(file("r.csv", CLEAN + "\n9,a,2026-03-14,maybe,"))
    with pytest.raises(NerfwatchError, match=r"r\.csv: there is no column correct"):
        read_samples(file("r.csv", "item,arm,run\n1,a,0"))


def test_files_of_one_arm_are_joined_and_none_counts_twice(file):
    first, second = file("a.csv", CLEAN), file("b.csv", CLEAN.replace("-14", "-15"))
    joined = read_many([first, second, first])
    assert (joined.height, set(joined["arm"]), joined.schema["run"]) == (4, {"a"}, pl.Date)
    with pytest.raises(NerfwatchError, match="dates as runs"):
        read_many([first, file("c.csv", "item,arm,run,correct\n1,a,0,1")])


def test_an_id_that_a_spreadsheet_made_a_decimal_still_pairs(file):
    text = "item,arm,correct\n0,0.0,1\n0.0,1.0,1\n1.10,0.0,1\n1.000,1.0,1\n"
    frame = read_samples(file("r.csv", text))
    assert frame["item"].to_list() == ["0", "0", "1.10", "1.000"]
    assert set(frame["arm"]) == {"0.0", "1.0"}


@pytest.mark.parametrize("slip", ["New", "new.", "ｎｅｗ"])
def test_rows_with_a_slip_in_the_models_name_are_not_left_out(cli, file, slip):
    path = file("r.csv", f"item,arm,correct,answer\nq1,old,1,x\nq1,new,1,x\nq1,{slip},0,y\n")
    for job in ("compare", "verify"):
        assert cli(f"{job} old new --from {path}").refused(f'both "new" and "{slip}"')
        with pytest.raises(NerfwatchError, match="Spell them alike"):
            getattr(nerfwatch, job)(read_samples(path), "old", "new")
    assert cli(f"compare new {slip} --from {path}").code == 3
    assert cli(f"status --arm new --from {path}").refused(f'both "new" and "{slip}"')
    with pytest.raises(NerfwatchError, match="Spell them alike"):
        nerfwatch.monitor(read_samples(path), "new")
    assert len(cli(f"status --from {path} --json").json["arms"]) == 3


def test_a_row_of_averages_does_not_count_as_a_question(file):
    with pytest.raises(NerfwatchError, match='line 4: "Average" looks like a summary'):
        read_samples(file("r.csv", "id,old,new\nq1,1,0\nq2,0,0\nAverage,0.5,0\n"))


def test_scores_on_any_scale_do_not_keep_a_file_from_being_verified(cli):
    rows = [f"q{n % 20},{arm},{arm}{n % 3},{n % 10}" for arm in "ab" for n in range(200)]
    Path("scored.csv").write_text("\n".join(["item,arm,answer,score", *rows]), "utf-8")
    assert cli("verify a b --from scored.csv --json").json["verdict"] == "different"
