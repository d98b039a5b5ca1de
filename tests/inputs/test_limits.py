import json
import zipfile

import polars as pl
import pytest
import xlsxwriter

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.results import read_samples
from nerfwatch.questions import read_questions
from nerfwatch.tables import read_large, source

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deep.json", lambda: "[" * 100_000),
        ("deep.jsonl", lambda: '{"input": "a", "target": ' + "[" * 200 + "]" * 200 + "}"),
        ("deep.csv", lambda: "input,target\na," + "[" * 100_000),
        ("deep.yaml", lambda: "[" * 100_000),
        ("loop.yaml", lambda: "&a [*a]"),
        ("aliases.yaml", lambda: ALIASES),
        ("wide.csv", lambda: "input,target" + ",x" * 100_000),
    ],
)
def test_a_file_past_a_limit_is_refused(file, name, content):
    with pytest.raises(NerfwatchError, match=f"{name}.*( over |nesting)"):
        read_questions(file(name, content()))


def test_a_large_file_is_refused_unread(file, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 10)
    with pytest.raises(NerfwatchError, match="over the limit"):
        read_samples(file("r.csv", "x" * 11))


@pytest.mark.parametrize("name", ["r.xlsx", "r.eval"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(2000))
    with pytest.raises(NerfwatchError, match="unpacks to over"):
        read_samples(tmp_path / name)


def test_a_stray_cell_far_away_does_not_exhaust_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "q.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "question")
        sheet.write("XFD1048576", "x")
    with pytest.raises(NerfwatchError, match="stray cells"):
        read_questions(tmp_path / "q.xlsx")


@pytest.mark.parametrize("name", ["r.json", "r.jsonl"])
def test_large_json_files_read_as_small_ones_do(file, monkeypatch, name):
    def write(records):
        lines = list(map(json.dumps, records))
        return file(name, "\n".join(lines) if name == "r.jsonl" else "[" + ",\n".join(lines) + "]")

    records = [{"item": n, "arm": 'a"}', "run": "2026-03-14", "correct": n % 2} for n in range(3)]
    records[2]["cost"] = 0.5
    small = read_samples(write(records))
    monkeypatch.setattr(source, "BATCH_BYTES", 10)
    assert read_large(write(records), lambda names: dict.fromkeys(names, pl.String))
    assert read_samples(write(records)).equals(small)
    with pytest.raises(NerfwatchError, match="line 4: correct"):
        read_samples(write([*records, records[0] | {"correct": 2}]))


@pytest.mark.parametrize("last", ['"c\nd"', 'a 5" nail'])
def test_large_csv_files_read_as_small_ones_do(file, monkeypatch, last):
    path = file("q.csv", f'input,target\n"a\n""b""\n",1\n{last},2\n')
    small = read_questions(path)
    monkeypatch.setattr(source, "BATCH_BYTES", 1)
    assert read_questions(path) == small
    assert [question.target for question in small] == ["1", "2"]


KINDS = {"item": pl.Categorical, "tokens": pl.Int64, "outcome": pl.String, "cost": pl.Float64}
LARGE = pl.DataFrame(
    {
        "item": ["a", 'b,"\n', "c"],
        "reply": ["x", "y", "z"],
        "tokens": [1, 2, 3],
        "outcome": [None, None, "error"],
        "cost": [None] * 3,
    }
)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(source, "BATCH_BYTES", 12)
    return lambda path: read_large(path, lambda names: {n: KINDS[n] for n in names if n in KINDS})


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl", "r.parquet"])
def test_a_large_file_gives_the_wanted_columns_in_their_types(tmp_path, large, name):
    write = {".csv": LARGE.write_csv, ".jsonl": LARGE.write_ndjson, ".parquet": LARGE.write_parquet}
    write[(tmp_path / name).suffix](tmp_path / name)
    read = large(tmp_path / name).rows
    assert dict(read.schema) == KINDS
    assert read.rows() == LARGE.drop("reply").rows()


@pytest.mark.parametrize("batch", [12, 10**6])
@pytest.mark.parametrize("blank", [None, "", " "])
@pytest.mark.parametrize("name", ["r.csv", "r.parquet"])
def test_empty_rows_are_skipped_and_keep_their_numbers(tmp_path, monkeypatch, name, blank, batch):
    monkeypatch.setattr(source, "BATCH_BYTES", batch)

    def read(last):
        cells = {"item": ["x", blank, "y"], "arm": ["a", blank, "a"], "correct": ["1", blank, last]}
        rows = pl.DataFrame(cells)
        (rows.write_csv if name == "r.csv" else rows.write_parquet)(tmp_path / name)
        return read_samples(tmp_path / name)

    assert read("0").select("item", "correct").rows() == [("x", True), ("y", False)]
    with pytest.raises(NerfwatchError, match="line 4" if name == "r.csv" else "row 3"):
        read("perhaps")


def test_a_field_that_only_late_records_have_is_not_lost(file, large):
    lines = ['{"item": "a", "tokens": 1}'] * 9 + ['{"item": "b", "outcome": "error"}']
    assert large(file("r.jsonl", "\n".join(lines))).rows["outcome"][-1] == "error"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "item,tokens\na,1\nb,1.5\n"),
        ("r.json", '[{"item": "a", "tokens": 1}, {"item": "b", "tokens": 1.5}]'),
    ],
)
def test_a_cell_of_another_type_is_never_forced_into_the_wanted_one(file, large, name, content):
    assert large(file(name, content)).rows["tokens"].to_list() == ["1", "1.5"]


@pytest.mark.parametrize("row", ["", ",", "b", "b,2,3", 'b",2', ' "b",2'])
def test_a_large_file_with_an_odd_row_is_left_to_the_careful_reader(file, large, row):
    assert large(file("r.csv", f"item,tokens\na,1\n{row}\nc,3\nd,4\n")) is None
