import os
import random
from pathlib import Path

import pytest
from harness import (
    BAD,
    GOOD,
    OTHER,
    TERMS,
    everything_written,
    records,
    run_files,
    spawn,
    write_questions,
)
from mock_server import Answer, right, wrong

import nerfwatch


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("arms", "verdict", "code"),
    [
        (f"{GOOD} {BAD}", "regression", 1),
        (f"{BAD} {GOOD}", "improvement", 0),
        (f"{GOOD} {GOOD}", "not-detected", 0),
    ],
)
def test_a_comparison_ends_in_a_verdict_and_its_exit_status(cli, server, arms, verdict, code):
    result = cli(f"compare {arms} {TERMS} --rule fixed --json")
    assert (result.code, result.json["verdict"], result.json["calls"]) == (code, verdict, 120)
    assert result.json["spend"] == pytest.approx(server.billed(1, 2))


def test_arms_are_interleaved_in_a_seeded_order(cli, server):
    write_questions(10)
    for seed in (1, 1, 2):
        cli(f"compare {GOOD} {OTHER} {TERMS} --concurrency 1 --seed {seed} --max-rounds 1")
    order = [(asked.model, asked.question) for asked in server.asked]
    assert order[:30] == order[30:60] != order[60:]
    assert all(len({q for _, q in order[i : i + 3]}) == 1 for i in range(0, 30, 3))


def test_a_dearer_candidate_is_a_cost_regression(cli, server):
    server.script = lambda asked: right(asked, output_tokens=90 if asked.model == "other" else 10)
    result = cli(f"compare {GOOD} {OTHER} {TERMS}")
    assert result.code == 1
    assert result.out.startswith("Cost regression")


def test_two_prompts_compare_on_one_model(cli, server):
    server.script = lambda asked: (wrong if "Guess" in asked.prompt else right)(asked)
    write("old.txt", "Think it over. {{question}}\n")
    write("new.txt", "Guess. {{question}}\n")
    prompts = "--baseline-prompt old.txt --candidate-prompt new.txt"
    assert cli(f"compare {GOOD} {GOOD} {TERMS} {prompts}").out.startswith("Regression")
    assert "Think it over" not in everything_written(Path(".nerfwatch"), private=False)


def test_a_study_names_its_arms_and_questions(cli, server):
    arms = "".join(
        f'[arms.{name}]\nmodel = "{model}"\nprice = [1, 2]\nsystem = "Be brief."\n'
        for name, model in (("old", GOOD), ("new", BAD))
    )
    write("nerfwatch.toml", f'questions = "questions.csv"\ngrader = "number"\n{arms}')
    assert cli("compare old new").out.startswith("Regression: new passes 0")
    assert server.asked[0].body["messages"][0] == {"role": "system", "content": "Be brief."}


def test_the_ledger_holds_no_question_reply_or_answer(cli, server):
    cli(f"compare {GOOD} {OTHER} {TERMS} --max-drop 60")
    public = everything_written(Path(".nerfwatch"), private=False)
    assert "What is" not in public
    assert "ANSWER" not in public
    assert all(len(sample["answer"]) == 12 for sample in records())
    assert Path(".nerfwatch/private/.gitignore").read_text("utf-8") == "*\n"


def test_the_ledger_reads_back_to_the_same_result(cli, server):
    live = cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed --json").json
    again = cli(f"compare {GOOD} {BAD} --from {run_files()[0]} --rule fixed --json").json
    assert (again["verdict"], again["drop"]) == (live["verdict"], live["drop"])
    samples = nerfwatch.read_samples(".")
    result = nerfwatch.compare(samples, baseline=GOOD, candidate=BAD, rule="fixed")
    assert (len(samples), result.drop.low) == (120, live["drop"]["low"])


def test_the_published_counts_give_the_published_figures(cli):
    passes = {("a", 1): range(38), ("a", 2): range(2, 40), ("b", 1): range(8)}
    rows = [f"q{i},{a},{r},{int(i in ok)}\n" for (a, r), ok in passes.items() for i in range(40)]
    write("results.csv", "item,arm,run,correct\n" + "".join(rows))
    result = cli("compare a b --from results.csv --rule fixed --json").json
    assert list(result["drop"].values()) == pytest.approx([75, 57.46, 85.81], abs=0.005)
    assert list(result["noise"].values()) == pytest.approx([0, -12.24, 12.24], abs=0.005)
    assert result["mcnemar_p"] == pytest.approx(1.8626e-9, rel=1e-4)
    mde = cli("power --n 40 --discordant 0.2 --json").json["mde"]
    assert mde == pytest.approx(19.81, abs=0.005)


def test_reproduce_passes_offline_and_fails_on_a_tampered_ledger(cli, server, monkeypatch):
    cli(f"compare {GOOD} {BAD} {TERMS}")
    monkeypatch.delenv("MOCK_BASE_URL")
    assert "regression, reproduced bit for bit" in cli("reproduce").out
    path = run_files()[0]
    path.write_bytes(path.read_bytes().replace(b'"correct":false', b'"correct":true', 1))
    assert cli("reproduce").refused(path.name, "edited")


def test_a_result_reproduces_on_another_processor(cli, server):
    draw = random.Random(2)
    server.script = lambda asked: right(
        asked, output_tokens=draw.randrange(9, 99), stop=draw.choice(["stop", "length"])
    )
    write_questions(12)
    assert (
        cli(f"compare {GOOD} {OTHER} {TERMS} --repeats 3 --max-rounds 2 --json").json["rounds"] == 2
    )
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL"}
    out, _ = spawn("reproduce", env=os.environ | older).communicate()
    assert "reproduced bit for bit" in out


def test_a_withdrawn_pilot_stays_disclosed(cli, server):
    cli(f"compare {GOOD} {BAD} {TERMS}")
    assert cli("withdraw last --reason 'The wrong model was deployed.'").code == 0
    for command in (f"compare {GOOD} {OTHER} {TERMS} --max-drop 60", "reproduce"):
        assert "whose verdict was regression. Reason: The wrong model" in cli(command).out
    assert "The wrong model" in Path(".nerfwatch/DEVIATIONS.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "content", "more", "words"),
    [
        ("questions.csv", "", "", ["questions.csv", "empty"]),
        ("questions.csv", "id,question,answer\na,x,1\na,y,2\n", "", ["line 3", '"a"']),
        ("questions.csv", "id,question,answer\na,x,1\nb,y,\n", "", ["line 3", "no answer"]),
        ("questions.csv", "id,question,answer\na,x,many\n", "", ['"a"']),
        ("nerfwatch.toml", "[compare]\nmax_spent = 1\n", "", ["max_spent", "mean max_spend"]),
        ("nerfwatch.toml", "[compare\n", "", ["nerfwatch.toml", "line 1"]),
        ("unused", "", "--grader fuzzy", ["fuzzy", "exact"]),
        ("unused", "", "--max-spend -1", ["--max-spend"]),
        ("unused", "", "--max-spend nan", ["--max-spend"]),
        ("unused", "", "--price 3", ["--price"]),
        ("unused", "", "--rule hunch", ["--rule"]),
        ("unused", "", "--questions nowhere.csv", ["nowhere.csv"]),
        ("unused", "", "--baseline-prompt nowhere.txt", ["nowhere.txt"]),
        ("unused", "", "--no-such-option", ["--no-such-option"]),
    ],
)
def test_bad_input_gives_one_line_before_any_spend(cli, server, file, content, more, words):
    write(file, content)
    assert cli(f"compare {GOOD} {BAD} {TERMS} {more}").refused(*words)
    assert not server.asked


def test_a_grader_is_named_in_any_letter_case(cli, server):
    assert cli(f"compare {GOOD} {BAD} {TERMS} --grader NUMBER").code == 1


def test_generated_receipts_hash_the_same_in_any_format(cli):
    write("printed.jsonl", cli("questions generate receipts --n 5 --seed 7").out)
    cli("questions generate receipts --n 5 --seed 7 --out saved.csv")
    assert cli("questions hash printed.jsonl").out == cli("questions hash saved.csv").out
    shown = cli("questions show printed.jsonl --json").json
    assert len(shown) == 5
    assert {"id", "prompt", "target", "choices"} <= shown[0].keys()


@pytest.mark.parametrize(
    ("answer", "outcome", "words"),
    [
        (Answer("ANSWER: $NUMBER$"), "unparsable", "format"),
        (Answer("", stop="length", reasoning_tokens=10), "cut-off", "token limit"),
    ],
)
def test_a_drop_that_is_not_made_of_wrong_answers_is_named(cli, server, answer, outcome, words):
    server.script = lambda asked: answer if asked.model == "other" else right(asked)
    result = cli(f"compare {GOOD} {OTHER} {TERMS}")
    assert result.code == 1
    assert words in " ".join(result.out.split())
    assert records("verdict")[0]["results"][0]["drop_made_of"] == outcome


def test_a_key_that_its_grader_cannot_accept_is_refused_before_any_call(cli, server):
    Path("questions.csv").write_text(
        "id,question,answer\nq1,What is 1 + 1?,a pair or so\n", encoding="utf-8"
    )
    assert cli(f"compare {GOOD} {OTHER} {TERMS}").refused("q1", "not one number")
    assert not server.asked


def test_a_folder_of_logs_is_read_and_never_taken_for_the_study_around_it(cli, server):
    write_questions(10)
    cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed")
    Path(".nerfwatch/logs").mkdir()
    assert cli(f"compare {GOOD} {BAD} --from .nerfwatch/logs").refused("holds no samples")
    cli("export .nerfwatch/logs/run.eval")
    for folder in ("logs", "ledger"):
        assert cli(f"compare {GOOD} {BAD} --from .nerfwatch/{folder}").code == 1


def test_a_result_file_that_lacks_its_option_is_named(cli):
    for name in "ab":
        Path(f"{name}.csv").write_text(f"item,arm,run,correct\nq1,{name},1,1\n", encoding="utf-8")
    assert cli("compare a.csv b.csv").refused("--from")
    assert cli("compare a b --from a.csv b.csv").refused("Name one of")
    assert cli("compare a.csv b.csv --from a.csv b.csv").refused("--from once for each")


def test_a_slip_in_an_option_is_named_before_any_call(cli, server):
    terms = "--questions questions.csv --grader number"
    assert cli(f"compare gpt-5 gpt-5-mini {terms}").refused("PROVIDER/MODEL")
    assert cli(f"compare {GOOD} {OTHER} {terms} --price 1e308,1").refused("--price")
    assert cli(f"compare {GOOD} {OTHER} {TERMS} --stored questions.csv").refused("stored baseline")
    address = server.url.removeprefix("http://")
    assert cli(f"compare {GOOD} {OTHER} {TERMS} --base-url {address}").refused("not a URL")
    assert not server.asked


def test_an_empty_file_gives_one_line_from_the_real_command(cli):
    write("questions.csv", "")
    _, err = spawn(f"compare {GOOD} {OTHER} {TERMS}").communicate()
    assert err.splitlines() == [
        "questions.csv: the file is empty. Check the path, or save it again."
    ]


def test_a_stored_baseline_reads_as_samples(cli, server):
    assert cli(f"baseline {GOOD} {TERMS} --stored kept.jsonl --json").json["spend"] > 0
    assert len(nerfwatch.read_samples("kept.jsonl")) == 80
