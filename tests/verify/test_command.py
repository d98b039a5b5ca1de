import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from harness import write_questions
from verify.hosts import WORDS, host, logprobs, rows

A, COPY, B, C = (f"openai-api/mock/{name}" for name in ("a", "a-copy", "b", "c"))
PRICE = "--price 1,2"


@pytest.fixture(autouse=True)
def fixed_probes(monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "ab" * size)


def public_text():
    return "".join(path.read_text("utf-8") for path in Path(".nerfwatch/ledger").glob("*.jsonl"))


def test_another_model_is_named_in_a_few_calls_and_lines(cli, server):
    server.script = host()
    result = cli(f"verify {A} {B} {PRICE} --markdown out.md")
    assert result.code == 1 and result.out.startswith("Different model. Their answers differ by")
    assert len(result.out.splitlines()) <= 12 and any(word in result.out for word in WORDS)
    assert max(map(len, result.out.splitlines()[1:])) <= 80
    assert f"{len(server.asked)} calls" in result.out and len(server.asked) < 100
    assert {asked.body["temperature"] for asked in server.asked} == {1}
    assert "## nerfwatch: different" in Path("out.md").read_text("utf-8")
    assert server.asked[0].prompt not in public_text() + Path("out.md").read_text("utf-8")


def test_reproduce_and_report_cover_a_verification(cli, server):
    server.script = host(b=lambda asked, draws: {"text": f"<b>{len(asked.prompt)}</b><i"})
    cli(f"verify {A} {B} {PRICE}")
    again = cli("reproduce")
    assert again.code == 0 and "different" in again.out
    assert cli("report").out.startswith("Different model.")
    assert "<i" not in Path("report.html").read_text("utf-8").split("<body")[1]


def test_a_capped_run_is_inconclusive_and_resumes_without_buying_anything_twice(cli, server):
    server.script = host()
    command = f"verify {A} {COPY} {PRICE} --max-tokens 10 --json"
    capped = cli(f"{command} --max-spend 0.003")
    assert (capped.code, capped.json["verdict"]) == (3, "inconclusive")
    assert 0 < capped.json["spend"] <= 0.003 and "cap" in capped.json["why_short"]
    done = cli(command)
    assert (done.code, done.json["verdict"], done.json["calls"]) == (0, "same", len(server.asked))
    assert done.json["distance"].keys() == {"estimate", "low", "high"}
    assert "Quantisation" in done.json["unchecked"][0]


def test_several_suspects_share_the_reference_and_one_table(cli, server):
    def quantised(shift, **more):
        return lambda asked, draws: {"logprobs": logprobs(asked.prompt, shift), **more}

    server.script = host(a=quantised(0), copy=quantised(0.3, output_tokens=60))
    result = cli(f"verify {A} {COPY} {B} {PRICE}")
    lines = result.out.splitlines()
    assert result.code == 1 and lines[0].startswith("Of 2 suspects: 1 different, 1 altered.")
    assert lines[2].split()[:2] == [COPY, "altered"] and lines[3].split()[:2] == [B, "different"]
    assert f"{COPY} bills about 58 more output tokens" in result.out


def test_stored_references_work_elsewhere_and_the_nearest_is_named(cli, server, monkeypatch):
    monkeypatch.setattr("nerfwatch.jobs.verify.plan.PROBES", 20)
    server.script = host()
    for name, model in (("a", A), ("b", B)):
        assert cli(f"verify {model} --stored {name}.json {PRICE}").code == 0
        shutil.rmtree(".nerfwatch")
        monkeypatch.setattr("secrets.token_hex", lambda size, name=name: name * 2 * size)
    server.asked.clear()
    other = cli(f"verify {C} --stored a.json {PRICE} --json").json
    assert (other["verdict"], other["calls"]) == ("different", len(server.asked))
    assert other["differences"][0]["reference"] in WORDS
    found = cli(f"verify {COPY} --stored b.json --stored a.json {PRICE} --json").json
    assert (
        found["nearest"] == f"{A} (stored)" and found["verifications"][0]["verdict"] == "different"
    )
    assert {asked.model for asked in server.asked} == {"c", "a-copy"}


def test_own_prompts_show_a_change_of_wording_and_stay_private(cli, server, monkeypatch):
    def writes(*fillers):
        words = ["refund", "order", "parcel", "invoice", *fillers]
        return lambda asked, draws: {"text": " ".join(draws.choices(words, k=30))}

    monkeypatch.setattr("nerfwatch.jobs.verify.stored._FEWEST_REPLIES", 60)
    server.script = host(a=writes("kindly", "please"), b=writes("delve", "certainly"))
    Path("own.csv").write_text(
        "prompt\n" + "".join(f"Write to Jane {n}\n" for n in range(6)), "utf-8"
    )
    own = f"--questions own.csv {PRICE}"
    assert cli(f"verify {A} --stored a.json {own}").code == 0
    result = cli(f"verify {B} --stored a.json {own}")
    assert result.code == 1
    shown = result.out + public_text() + Path("a.json").read_text("utf-8")
    assert "Jane" not in shown and "parcel" not in shown
    assert "key" not in json.loads(Path("a.json").read_bytes())
    assert cli(f"verify {B} --stored a.json {PRICE}").refused("--questions")
    assert cli(f"verify {B} --stored a.json --questions questions.csv {PRICE}").refused("differ")


@pytest.mark.parametrize("holds_its_key", [False, True])
def test_a_reference_to_own_prompts_needs_only_them_elsewhere(
    cli, server, monkeypatch, holds_its_key
):
    monkeypatch.setattr("nerfwatch.jobs.verify.stored._FEWEST_REPLIES", 60)
    server.script = host()
    write_questions(6)
    command = f"--stored a.json --questions questions.csv {PRICE} --json"
    with monkeypatch.context() as patch:
        if holds_its_key:  # As files did before the key came from the questions.
            patch.setattr("nerfwatch.jobs.verify.stored._key_of", lambda questions: "old")
        assert cli(f"verify {A} {command}").code == 0
    if holds_its_key:
        stored = json.loads(Path("a.json").read_bytes())
        Path("a.json").write_text(json.dumps(stored | {"key": "old"}), "utf-8")
    shutil.rmtree(".nerfwatch")
    found = cli(f"verify {COPY} {command}").json
    assert found["found_in"] is None and found["distance"]["estimate"] < 0.15


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [
        (lambda asked, draws: {"text": "", "stop": "length"}, "cut off"),
        (lambda asked, draws: {"stop": "refusal"}, "refused"),
        (lambda asked, draws: {"text": "Red", "id": asked.prompt}, "cache"),
    ],
)
def test_a_suspect_that_gives_nothing_to_go_on_is_soon_inconclusive(cli, server, behaviour, words):
    server.script = host(copy=behaviour)
    result = cli(f"verify {A} {COPY} {PRICE}")
    assert result.code == 3 and words in result.out and len(server.asked) < 150


def test_a_reference_that_does_not_answer_is_not_stored(cli, server):
    server.script = host(a=lambda asked, draws: {"text": ""})
    assert "No reference was stored" in cli(f"verify {A} --stored a.json {PRICE}").err
    assert not Path("a.json").exists() and len(server.asked) == 60


def test_a_reasoning_model_is_asked_at_its_least_effort_and_so_is_its_reseller(cli, server):
    server.script = host()
    cli(f"verify {B} openai/gpt-5 anthropic/claude-3-5-haiku-latest {PRICE} --max-spend 0.2")
    bodies = {asked.model: asked.body for asked in server.asked}
    assert len(bodies) == 3
    assert bodies["gpt-5"]["reasoning"]["effort"] == bodies["b"]["reasoning_effort"] == "minimal"
    assert "temperature" not in bodies["gpt-5"]
    assert 1_000 < bodies["gpt-5"]["max_output_tokens"] < 5_000


def test_result_files_need_only_item_arm_and_answer(cli):
    pl.DataFrame([*rows("x", repeats=20), *rows("y", repeats=20), *rows("z", "b")]).write_csv(
        "words.csv"
    )
    same = cli("verify x y --from words.csv")
    assert same.code == 0 and "Quantisation cannot be ruled out" in same.out.splitlines()[0]
    assert "of the calls unnoticed" in same.out
    assert cli("verify x y z --from words.csv --json").json["suspect"] == "z"


def test_bad_usage_is_one_line(cli):
    assert cli(f"verify {A}").refused("at least one suspect")
    assert cli(f"verify {A} {B} --stored new.json").refused("does not exist")
    assert cli(f"verify {A} --stored questions.csv").refused("not a whole stored reference")
    assert cli(f"verify {A} {B} --max-spend -1").refused("--max-spend")
