import contextlib
import json
import subprocess
import sys
from datetime import time

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions import (
    Message,
    Question,
    parse_columns,
    questions_hash,
    read_questions,
    write_questions,
)

QUICK = settings(
    derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
CLEAN = 'id,question,answer\na,"Größe, bitte?",007\nb,Price?,1.10\n'
EXPECTED = [Question("a", "Größe, bitte?", "007"), Question("b", "Price?", "1.10")]
ROWS = [["a", "Größe, bitte?", "007"], ["b", "Price?", "1.10"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", CLEAN),
        ("q.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("q.csv", CLEAN.replace("\n", "\r")),
        ("q.csv", CLEAN.encode("utf-16-be")),
        ("q.csv", CLEAN.encode("cp1252")),
        ("q.txt", "id\tquestion\tanswer\na\tGröße, bitte?\t007\nb\tPrice?\t1.10".encode("utf-16")),
        ("q.csv", "sep=;\nID ;Input;Expected;\na;Größe, bitte?;007;\n \nb;Price?;1.10;\n;;;\n"),
        ("q.csv", "Our questions\nExported by,Kim,today\n\n" + CLEAN),
        ("q.csv", f"```csv\n{CLEAN}```\n"),
        ("q.csv", 'answer, prompt, id\n007, "Größe, bitte?", a\n1.10, Price?, b\n'),
        ("q.xlsx", [["Our questions"], [], ["ID", "Question", "Answer"], *ROWS]),
        (
            "q.yaml",
            "- id: a\n  input: Größe, bitte?\n  target: 007\n"
            "- {id: b, input: 'Price?', target: 1.10}",
        ),
        (
            "q.json",
            '{"data": [{"id": "a", "input": "Größe, bitte?", "target": "007"},'
            '{"id": "b", "input": "Price?", "target": 1.10}]}',
        ),
        (
            "q.json",
            '{"id": ["a", "b"], "input": ["Größe, bitte?", "Price?"], "target": ["007", 1.10]}',
        ),
    ],
)
def test_the_same_questions_read_the_same_however_they_were_saved(file, name, content):
    assert read_questions(file(name, content)) == EXPECTED


def test_parquet_is_read(tmp_path):
    path = tmp_path / "q [1].parquet"
    pl.DataFrame(ROWS, schema=["id", "input", "target"], orient="row").write_parquet(path)
    assert read_questions(path) == EXPECTED


@pytest.mark.parametrize("answer", ["007", "NA", "None", "no", "1.10", "0", "false", "True", "1e3"])
def test_answers_keep_their_spelling(file, answer):
    for path in (
        file("q.csv", f"question,answer\nQ?,{answer}"),
        file("q.yaml", f"- question: Q?\n  answer: {answer}"),
        file("q.xlsx", [["question", "answer"], ["Q?", answer]]),
    ):
        assert read_questions(path)[0].target == answer


def test_a_workbook_keeps_small_and_whole_numbers(file):
    path = file("q.xlsx", [["question", "answer"], ["A?", 1e-12], ["B?", 18], ["C?", 0]])
    assert [question.target for question in read_questions(path)] == ["1e-12", "18", "0"]


def test_only_a_line_feed_ends_a_json_record(file):
    path = file("q.jsonl", '{"input": "a\u2028b", "target": 0}\n{"input": "c", "target": false}')
    assert read_questions(path) == [Question("1", "a\u2028b", "0"), Question("2", "c", "false")]


def test_a_quotation_mark_inside_a_cell_is_text(file):
    for path in (
        file("q.csv", 'question,answer\nA 5" nail?,1\nA 6" nail?,2'),
        file("q.tsv", 'question\tanswer\n"Hi" is what?\t1\nA 6" nail?\t2'),
    ):
        assert [question.target for question in read_questions(path)] == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "", "empty"),
        ("q.csv", "question,answer\n", "no questions"),
        ("q.csv", 'Title\n\nquestion,answer\n"a\nb",1\n\nc,\n', 'line 7: question "2" has no ans'),
        ("q.csv", "id,question,answer\nx,a,1\nx,b,2", "line 3.*duplicate.*line 2"),
        ("q.csv", "question,answer\na,1\nb, or c,2", "line 3: the row has more cells"),
        ("q.csv", 'question,answer\na,1\n"b,2\nc,3', "line 3: a quoted cell"),
        ("q.csv", "Why?,1\nquestion,answer\nHow?,2", "line 1: this row is above"),
        ("q.csv", "Frage,Antwort\nWarum?,Darum", "--columns"),
        ("q.csv", "What we ask the model,Its answer\nWhy?,So", "--columns"),
        ("q.csv", "q1,What is 2+2?\nq2,What is 3+3?", "--columns"),
        ("q.csv", "instruction,input,answer\na,b,c", r"prompt=instruction\+input"),
        ("q.csv", "question,choices,answer\na,x|y|z,1", "from 0 or from 1"),
        ("q.csv", "question,answer,max_cost\na,b,cheap", "line 2.*max_cost"),
        ("q.jsonl", '{"input":"a","target":"b"}\n\n{"input":"a"\n{"input":"c"}', "line 3"),
        ("q.jsonl", '{"input":"\\ud800","target":"b"}', "not text"),
        ("q.json", '[\n{"input":"a]","target":["b"]},\n\n{"input":"c"}]', "line 4.*no answer"),
        ("q.yaml", "- input: a\n  target: b\n- input: c\n  target:\n", "line 3.*no answer"),
        ("q.yaml", "- input: a\n  target: b\n  input: c\n", "line 3.*repeated"),
        ("q.xlsx", [[], ["question", "answer"], ["a", "b"], ["c"]], "row 4.*no answer"),
        ("q.xlsx", "not a workbook", "damaged"),
        ("q.parquet", "not parquet", "damaged"),
        ("q.docx", "words", "known format"),
    ],
)
def test_a_bad_file_gives_one_line_with_the_place(file, name, content, message):
    with pytest.raises(NerfwatchError, match=message) as error:
        read_questions(file(name, content))
    assert name in str(error.value)
    assert "\n" not in str(error.value)


def test_columns_can_be_named_or_numbered(file):
    path = file("q.csv", "Frage,Eins,Zwei,Lösung\nWarum?,so,anders,B")
    question = Question("1", "Warum?", "B", ("so", "anders"))
    columns = parse_columns("prompt=frage,choices=Eins,Zwei,answer=Lösung")
    assert read_questions(path, columns=columns) == [question]
    path = file("q.csv", "B,so,anders,Warum?")
    assert read_questions(path, columns=parse_columns("prompt=4,choices=2-3,target=1")) == [
        question
    ]


def test_the_first_question_is_not_taken_for_a_header(file):
    path = file("q.csv", "What is a reply to a question called?,answer\nWhat is a tag?,label")
    assert len(read_questions(path, columns={"prompt": "1", "target": "2"})) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question,A,B,C,D,answer\nQ?,x,None,z,,A"),
        ("q.csv", "question,option 1,option 2,option 3,answer\nQ?,x,None,z,A"),
        ("q.csv", "question,choices,answer\nQ?,x | None | z,A"),
        ("q.csv", "question,choices,answer\nQ?,\"['x', 'None', 'z']\",0"),
        ("q.yaml", "- {question: 'Q?', options: [x, None, z], answer_index: 0}"),
        ("q.yaml", "- {q: 'Q?', choices: {text: [x, None, z], label: [1, 2, 3]}, answerKey: 1}"),
    ],
)
def test_choices_are_read_in_their_usual_layouts(file, name, content):
    assert read_questions(file(name, content)) == [Question("1", "Q?", "A", ("x", "None", "z"))]


def test_the_hash_covers_content_and_not_format(file):
    cell = file("q.csv", 'Question;Answer;Category\r\n"a\r\nb";"{""y"":1.0,""x"":[2]}";f')
    record = file("q.yaml", "- input: |\n    a\n    b\n  target: {x: [2], y: 1}\n  family: f")
    other = file("q.json", '[{"input": "a\\nb", "target": {"x": [2], "y": 2}, "family": "f"}]')
    hashes = [questions_hash(read_questions(path)) for path in (cell, record, other)]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("gsm8k.jsonl", 30, "18"),
        ("mgsm_de.tsv", 30, "18"),
        ("jmmlu_astronomy.csv", 30, "D"),
        ("bbh_date_understanding.json", 30, "(B)"),
        ("openai_evals_fuzzy_match.jsonl", 3, ["Millie Bobby Brown"]),
        ("promptfoo_tests.csv", 3, "algorithm"),
    ],
)
def test_public_question_files_read_by_themselves(public_files, name, count, first):
    questions = read_questions(public_files / "question-files" / name)
    assert (len(questions), questions[0].target) == (count, first)


def test_a_chat_keeps_its_history(file):
    turns = [
        {"role": "system", "content": "Be brief."},
        {"role": "system", "name": "example_user", "content": "1+1?"},
        {"role": "assistant", "content": [{"type": "text", "text": "2"}]},
        {"role": "user", "content": "2+2?"},
    ]
    [question] = read_questions(file("q.jsonl", json.dumps({"input": turns, "ideal": ["4"]})))
    history = Message("system", "Be brief."), Message("user", "1+1?"), Message("assistant", "2")
    assert question == Question("1", "2+2?", ["4"], history=history)


def test_a_promptfoo_assertion_names_the_grader(file):
    path = file("q.yaml", "tests:\n- vars: {city: Oslo}\n  assert: [{type: regex, value: N.r}]")
    assert read_questions(path) == [
        Question("1", "Oslo", "N.r", grader="regex", variables={"city": "Oslo"})
    ]
    with pytest.raises(NerfwatchError, match="not-similar"):
        read_questions(file("q.csv", "city,__expected\nOslo,not-similar(0.8): Sweden"))


words = st.text("ab\"',;\t|\n é\u2028{[=", min_size=1).map(lambda text: f"x{text}x")
questions = st.builds(
    Question,
    id=words,
    prompt=words,
    target=words | st.lists(words, min_size=1) | st.dictionaries(words, st.integers(), min_size=1),
    choices=st.just(()) | st.tuples(words, words),
    family=st.none() | words,
    history=st.just(())
    | st.tuples(st.builds(Message, st.sampled_from(["system", "user", "assistant"]), words)),
    variables=st.dictionaries(words, words, max_size=2),
    max_cost=st.none() | st.floats(0.001, 10),
    protected=st.booleans(),
)


@QUICK
@given(st.lists(questions, min_size=1, max_size=3, unique_by=lambda question: question.id))
def test_written_questions_read_back_equal(tmp_path, written):
    for name in ("q.jsonl", "q.csv"):
        write_questions(tmp_path / name, written, canary="nerfwatch:do not train")
        assert read_questions(tmp_path / name) == written
        assert "do not train" in (tmp_path / name).read_text(encoding="utf-8")


pieces = ["question", "answer", "choices", "id", "a", "1", "- ", ": ", "&a ", "*a", "<<", "é"]


@settings(QUICK, max_examples=200)
@given(st.lists(st.sampled_from([*pieces, *'",;\t\r\n []{}'])).map("".join))
def test_any_text_gives_questions_or_a_clear_error(file, text):
    for name in ("q.csv", "q.json", "q.yaml"):
        with contextlib.suppress(NerfwatchError):
            assert read_questions(file(name, text))


def loaded_by(code):
    script = f"import sys, nerfwatch; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_command_line_starts_without_the_readers():
    assert "polars" not in loaded_by("import nerfwatch.cli.questions")


def test_what_few_files_and_graders_need_is_loaded_only_for_those(file):
    rare = {"chardet", "fastexcel", "inspect_ai", "jsonschema", "math_verify", "sympy", "yaml"}
    assert not loaded_by("nerfwatch.grade('4', '4', 'number')") & {*rare, "polars", "pydantic"}
    path = str(file("q.csv", CLEAN))
    assert not loaded_by(f"import nerfwatch.questions as q; q.read_questions({path!r})") & rare


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    "prompt",
    [
        "20°C in F?",
        "a +AGE- b ~{ab~}",
        "\x1b[31mred\x1b[0m?",
        "é \x1b[1mПривет",
        "What does <meta charset=windows-1252> do to é?",
    ],
)
def test_a_tiny_file_keeps_its_letters(file, caplog, mark, prompt):
    [question] = read_questions(file("q.csv", f"{mark}answer,question\n4,{prompt}"))
    assert question.prompt == prompt
    assert not caplog.records


@pytest.mark.parametrize(
    "prompt",
    [
        "Café",
        "What is °C? °C",
        "What is µg? µg",
        "Perché è così?",
        "£5 + £3?",
        "What’s “two” plus €2?",
        "Qual é a população de São Paulo?",
        "Où est mon père ?",
        "¿Cuál? L’été à Paris; Informação; “Größe” – 5 m²",
    ],
)
def test_western_text_as_excel_saves_it_keeps_its_letters(file, caplog, prompt):
    [question] = read_questions(file("q.csv", f"answer,question\n4,{prompt}".encode("cp1252")))
    assert question.prompt == prompt
    assert "is not UTF-8" in caplog.text


@pytest.mark.parametrize("english_rows", [0, 40])
@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("cp1251", "Столица Франции?"),
        ("cp1251", "Да"),
        ("koi8-r", "What does мир mean?"),
        ("gbk", "中国的首都是哪里？"),
        ("gbk", "你好"),
        ("big5", "中國的首都是哪裡？"),
        ("cp932", "日本の首都はどこですか？"),
        ("cp949", "한국의 수도는 어디입니까?"),
        ("cp1250", "Jaké je hlavní město Česka?"),
        ("cp1250", "Jaka jest stolica Włoch?"),
        ("cp1250", "Kolik je pět?"),  # As Windows-1252, these bytes are "pìt".
        ("cp1250", "Koliko je četiri?"),
        ("cp1250", "Melyik az első betű?"),
        ("cp1250", "Who lives in Gdańsk?"),
        ("cp1257", "Kāda ir galvaspilsēta?"),
        ("cp1253", "Ποια είναι η πρωτεύουσα;"),
        ("cp1254", "Türkiye'nin başkenti neresi?"),
        ("mac-roman", "Größe café"),
    ],
)
def test_a_file_whose_letters_are_uncertain_is_refused(file, encoding, prompt, english_rows):
    text = "answer,question\n" + "4,What is two and two?\n" * english_rows + f"4,{prompt}"
    with pytest.raises(NerfwatchError, match=f"line {english_rows + 2}: .* Save it as UTF-8"):
        read_questions(file("q.csv", text.encode(encoding)))


def test_parquet_gives_its_values_and_not_their_storage(tmp_path):
    def read(answers):
        pl.DataFrame({"question": [b"Why?"], "answer": answers}).write_parquet(
            tmp_path / "q.parquet"
        )
        return read_questions(tmp_path / "q.parquet")

    assert read(pl.Series([0.1], dtype=pl.Float32)) == [Question("1", "Why?", "0.1")]
    with pytest.raises(NerfwatchError, match="has no answer"):
        read([float("nan")])


def test_a_time_of_day_in_a_workbook_gets_no_date(file):
    [question] = read_questions(file("q.xlsx", [["question", "answer"], ["When?", time(10, 30)]]))
    assert question.target == "10:30:00"


def test_a_second_sheet_of_questions_is_not_dropped_unless_it_is_hidden(tmp_path):
    def read(hide):
        with xlsxwriter.Workbook(tmp_path / "q.xlsx") as book:
            book.add_worksheet("Notes").write("A1", "Our questions")
            for name, row in zip(["One", "Two"], ROWS, strict=True):
                sheet = book.add_worksheet(name)
                sheet.write_row(0, 0, ["id", "question", "answer"])
                sheet.write_row(1, 0, row)
            if hide:
                sheet.hide()
        return read_questions(tmp_path / "q.xlsx")

    assert read(hide=True) == EXPECTED[:1]
    with pytest.raises(NerfwatchError, match='"One" and "Two" have the same columns'):
        read(hide=False)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("checks", '[{"type": "contains", "value": "x"}]'),
        ("checks", "[{'grader': 'contains', 'target': 'x'}]"),
        ("tools", "[{'type': 'function', 'function': {'name': 'f'}}]"),
    ],
)
def test_checks_or_tools_in_the_wrong_form_are_refused_and_not_left_out(file, column, cell):
    path = file("q.tsv", f"question\tanswer\t{column}\nWhy?\t4\t{cell}\n")
    with pytest.raises(NerfwatchError, match=f"line 2: .* has {column} that"):
        read_questions(path)
    assert read_questions(path, grader="python/own.py:f")[0].variables == {column: cell}
