import html
import json
import re
from pathlib import Path

import polars as pl
import pytest
from harness import BAD, GOOD, OTHER, TERMS, days_ago
from mock_server import Answer, by_name, right, wrong
from report.results import write_comparison, write_watch

from nerfwatch.jobs.watch.daily import run_day
from nerfwatch.study import Study

JUDGE = "--judge openai-api/mock/judge"
LOGS = Path(__file__).parents[3] / "shared" / "peer-logs"


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def private(cli, options=""):
    """Each question's part of the private report, by id, as the heading and each side's text."""
    assert cli(f"report --private --out private.html {options}").code == 0
    found = {}
    for entry in re.findall(r'<details class="entry".*?</details>', page(), re.S):
        asked, _, sides = entry.partition('<div class="sides">')
        name = html.unescape(re.search("<code>(.*?)</code>", entry)[1])
        found[name] = [words(asked), *map(words, sides.split("<div><h3>")[1:])]
    return found


def page(path="private.html"):
    return Path(path).read_text("utf-8")


def test_a_question_has_its_prompt_its_key_and_each_reply_with_its_grade_and_reason(cli, server):
    def script(asked):
        if asked.model == "bad" and asked.question == 1:
            return Answer("I would rather not say.")
        return Answer("Hm. " * 9000, stop="length") if asked.question == 2 else by_name(asked)

    server.script = script
    Path("new.txt").write_text("Be brief. {question}", "utf-8")
    cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed --candidate-prompt new.txt")
    Path("questions.csv").unlink()
    found = private(cli)
    assert len(found) == 40 and list(found)[-1] == "q2"
    asked, old, new = found["q7"]
    assert "2 of 2 → 0 of 1" in asked and "What is 7 + 7?" in asked and "Expected 14" in asked
    assert "Pass" in old and "ANSWER: 14" in old
    assert "Fail" in new and "The answer was read as: -1" in new
    assert "The grader found no answer" in found["q1"][2]
    assert "cut off" in found["q2"][2] and found["q2"][2].count("Hm.") == 9000
    assert "Be brief. {question}" in page()


def test_every_reply_is_there_however_many_there_are(cli):
    rows = [
        {"item": f"q{i}", "arm": arm, "correct": arm == "old", "answer": f"reply {i}.{repeat}"}
        for arm in ("old", "new")
        for i in range(250)
        for repeat in range(6)
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    found = private(cli, "--from results.csv")
    assert len(found) == 250
    assert all(side.count("reply ") == 6 for _, *sides in found.values() for side in sides)


def test_a_stored_baselines_replies_are_shown_or_said_to_be_elsewhere(cli, server):
    server.script = lambda asked: Answer(f"So says {asked.model}.\n{right(asked).text}")
    cli(f"baseline {GOOD} {TERMS} --stored base.jsonl")
    cli(f"compare {GOOD} {OTHER} {TERMS} --stored base.jsonl")
    _, old, new = private(cli)["q3"]
    assert "stored run 1, stored run 2" in old and "So says good." in old
    assert "So says other." in new and "not on this machine" not in page()
    next(Path(".nerfwatch/private/replies").glob("*baseline*")).unlink()
    assert "Pass" in private(cli)["q3"][1]
    assert "The text of 80 samples is not on this machine." in page()


def test_the_judges_words_are_under_the_reply_unless_the_question_is_protected(cli, server):
    rows = [f"q{i},What is {i} + {i}?,Says {2 * i}.,{i == 7}" for i in range(1, 10)]
    Path("questions.csv").write_text("\n".join(["id,question,answer,protected", *rows]), "utf-8")

    def script(asked):
        ruling = "FAIL" if "-1" in asked.prompt else "PASS"
        judged = Answer(f"I looked for {2 * asked.question}.\nJUDGEMENT: {ruling}")
        return judged if asked.model == "judge" else by_name(asked)

    server.script = script
    cli(f"compare {GOOD} {BAD} {TERMS} --grader rubric {JUDGE} --rule fixed")
    found = private(cli)
    assert "Expected Says 12." in found["q6"][0]
    assert "I looked for 12. JUDGEMENT: FAIL" in found["q6"][2]
    assert "Withheld" in found["q7"][0] and "Fail" in found["q7"][2]
    assert not any(text in page() for text in ("7 + 7", "Says 14", "for 14", "ANSWER: 14"))


def test_a_pairwise_judges_rulings_are_under_each_candidates_own_reply(cli, server):
    def script(asked):
        if asked.model != "judge":
            return Answer(f"{asked.model} reply")
        shown = re.findall(r'Reply [AB]: "(\w*)', asked.prompt)
        first, second = ({"good": 2, "other": 2, "bad": 1}.get(name, 0) for name in shown)
        ruling = "TIE" if first == second else "AB"[first < second]
        return Answer(f"{' then '.join(shown)}\nJUDGEMENT: {ruling}")

    server.script = script
    cli(f"compare {GOOD} {OTHER} {BAD} {TERMS} --grader pairwise {JUDGE} --rule fixed")
    asked, _, other, bad = private(cli)["q5"]
    assert asked.startswith("Worse") and "won 0% of rulings" in asked
    assert "Baseline preferred" in bad and "as A] bad then good" in bad
    assert "Tie" in other and "as B] good then other" in other
    assert "40 lost, 0 won" in page()


def test_grading_again_shows_the_new_grades_and_keys(cli, server):
    cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed")
    Path("questions.csv").write_text(page("questions.csv").replace("7?,14", "7?,-1"), "utf-8")
    assert cli("regrade --questions questions.csv --grader number --reason typo").code < 2
    asked, old, new = private(cli)["q7"]
    assert "Better" in asked and "Expected -1" in asked and "Fail" in old and "Pass" in new


def promptfoo_log(path, right_answers):
    results = [
        {
            "provider": {"id": "model"},
            "prompt": {"raw": f"Name planet {i}. For {path}.", "label": "Name planet {{n}}."},
            "vars": {"n": i},
            "testIdx": i,
            "promptIdx": 0,
            "testCase": {"vars": {"n": i}, "assert": [{"type": "llm-rubric", "value": f"P{i}"}]},
            "response": {"output": f"{path} names {i}. " * 20},
            "success": i < right_answers,
            "score": float(i < right_answers),
            "gradingResult": {"pass": i < right_answers, "reason": f"Judged {i} in {path}."},
        }
        for i in range(30)
    ]
    Path(path).write_text(json.dumps({"results": {"version": 3, "results": results}}), "utf-8")


@pytest.mark.parametrize("arms", ["", "--baseline model --candidate model"])
def test_another_tools_log_gives_its_own_id_question_reply_and_reason(cli, arms):
    promptfoo_log("old.json", 30)
    promptfoo_log("new.json", 10)
    files = f"--from old.json --from new.json {arms}"
    asked, old, new = private(cli, files)["test-20"]
    assert asked.startswith("Worse") and "Name planet 20." in asked and "llm-rubric: P20" in asked
    assert old.count("old.json names 20.") == new.count("new.json names 20.") == 20
    assert "For old.json." in asked and "Its own prompt Name planet 20. For new.json." in new
    assert "Fail" in new and "Judged 20 in new.json." in new
    cli(f"report {files}")
    assert "<code>test-20</code>" in page("report.html") and "planet" not in page("report.html")


@pytest.mark.skipif(not LOGS.exists(), reason="needs the shared logs")
@pytest.mark.parametrize(
    "logs",
    [
        ("inspect/arc_easy_sonnet.json", "inspect/arc_easy_qwen.json"),
        ("lm-eval/qwen3.8-27b-4bit", "lm-eval/flash-next-4bit"),
    ],
)
def test_real_logs_give_a_prompt_a_key_and_both_replies(cli, logs):
    found = private(cli, " ".join(f"--from {LOGS / log}" for log in logs))
    paired = {name: parts for name, parts in found.items() if "Not compared" not in parts[0]}
    assert len(paired) > 2 and not any(re.fullmatch("[0-9a-f]{16}", name) for name in paired)
    assert all("Prompt" in asked and "Expected" in asked for asked, *_ in paired.values())
    assert page().count("<pre>") >= 4 * len(paired)


def test_a_hash_in_the_public_report_leads_to_its_question_in_the_private_one(cli):
    write_comparison({"old": 40, "new": 39}, [f"What is {i} + {i}?" for i in range(40)])
    cli("report --from results.csv")
    [hashed] = re.findall("<code>(.*?)</code>", page("report.html"))
    assert "What is 39 + 39?" in private(cli, "--from results.csv")[hashed][0]


def test_questions_that_fell_from_two_passes_to_one_are_listed(cli):
    rows = [
        {"item": f"q{i}", "arm": arm, "run": run, "correct": arm == "old" or run == i % 2}
        for i in range(60)
        for arm in ("old", "new")
        for run in (0, 1)
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    cli("report --from results.csv")
    assert "Got worse (60)" in page("report.html") and "No question" not in page("report.html")
    found = private(cli, "--from results.csv")
    assert all(re.match("Worse .* 2 of 2 → 1 of 2", asked) for asked, *_ in found.values())


def test_ids_that_end_alike_stay_apart_and_can_be_looked_up(cli):
    items = [f"/home/ann/{suite}/cases/q{i}" for i in range(20) for suite in ("maths", "law")]
    write_comparison({"old": 40, "new": 0}, items)
    cli("report --from results.csv")
    chips = set(re.findall("<code>(.*?)</code>", page("report.html")))
    assert len(chips) == 40 and "/home/ann" not in page("report.html")
    assert set(private(cli, "--from results.csv")) == set(items)
    assert all(chip in page() for chip in chips)


def test_a_watch_sets_earlier_replies_beside_the_latest(cli, server, monkeypatch):
    Path("questions.csv").write_text("\n".join(page("questions.csv").splitlines()[:6]), "utf-8")
    cli(f"init study --watch {GOOD} {TERMS}")
    monkeypatch.chdir("study")
    cli("lock")
    for day, server.script in enumerate([right, right, wrong]):
        run_day(Study.open(), days_ago(2 - day))
    asked, before, since = private(cli)["q4"]
    assert "2 of 2 → 0 of 1" in asked and "What is 4 + 4?" in asked and "Expected 8" in asked
    assert "Pass 2 times" in before and "ANSWER: 8" in before
    assert "Fail" in since and "read as: -1" in since


def test_a_long_watch_says_which_runs_its_replies_are_from(cli):
    write_watch(days=110, questions=100, answer=pl.col("run").cast(pl.String) + " said")
    found = private(cli, "--from watch.csv")
    assert len(found) == 100 and "The scores are of all 110 runs. The replies are of 9" in page()
    _, before, since = next(iter(found.values()))
    assert "2026-03-01 said" in before and "2026-06-18 said" in since


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (20, ["Regression: new is worse than old.", "95.0% → 10.0%", "Hold the change"]),
        (190, ["No detectable regression", "any drop is at most", "Go ahead"]),
        (175, ["95.0% → 87.5%", "likely a drop of"]),
    ],
)
def test_the_first_screen_says_how_big_how_sure_and_what_to_do_in_plain_words(cli, new, expected):
    write_comparison({"old": 190, "new": new}, [f"q{i}" for i in range(200)])
    cli("report --from results.csv")
    first = words(re.search("<body>.*?</dl>", page("report.html"), re.S)[0])
    assert all(text in first for text in ["How big", "How sure", "What to do", *expected])
    assert not re.search(r"\b(interval|rule|arm|power|p =)\b", first)


def test_a_tables_own_columns_give_the_prompt_the_key_and_each_rows_reply(cli):
    rows = [
        {"id": f"q{i}", "model": arm, "metric": metric, "score": int(arm == "old" or repeat == 0)}
        | {"Question": f"Why {i}?", "Expected": f"As {i}.", "Response": f"{arm} try {repeat}"}
        for i in range(20)
        for repeat in range(2)
        for arm in ("old", "new")
        for metric in ("facts", "tone")
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    asked, _, new = private(cli, "--from results.csv")["q3"]
    assert "Prompt Why 3? Expected As 3." in asked
    assert re.fullmatch("new Pass .* new try 0 Fail .* new try 1", new)


def test_the_hash_of_an_answer_is_not_passed_off_as_a_reply(cli, server):
    cli(f"compare {GOOD} {BAD} {TERMS} --rule fixed")
    assert len(private(cli, "--from .nerfwatch")) == 40
    assert "<pre>" not in page() and "These files hold no replies" in page()


def test_a_question_stays_withheld_when_only_an_old_stored_baseline_answered_it(cli, server):
    rows = [f"{row},true" for row in page("questions.csv").splitlines()[1:]]
    Path("questions.csv").write_text("\n".join(["id,question,answer,protected", *rows]), "utf-8")
    cli(f"baseline {GOOD} {TERMS} --stored base.jsonl")
    server.script = lambda asked: Answer(status=400) if asked.question == 7 else right(asked)
    cli(f"compare {GOOD} {OTHER} {TERMS} --stored base.jsonl --max-rounds 1")
    for path in Path(".nerfwatch/private/replies").iterdir():
        unmarked = [json.loads(line) | {"protected": False} for line in page(path).splitlines()]
        path.write_text("".join(json.dumps(line) + "\n" for line in unmarked), "utf-8")
    assert "Withheld" in private(cli)["q7"][0] and "What is" not in page()


def test_of_several_candidates_the_first_screen_names_the_one_to_choose(cli):
    write_comparison({"old": 190, "worse": 20, "same": 190}, [f"q{i}" for i in range(200)])
    cli("report --from results.csv")
    shown = words(page("report.html"))
    assert "What to do Choose same" in shown and "same is the cheapest candidate" in shown


def write_lines(path, rows):
    Path(path).write_text("\n".join(map(json.dumps, rows)), "utf-8")


def deepeval_log(path, good):
    def case(i):
        facts = {"name": "Facts", "score": 0.9 if good else 0.2, "reason": f"Read {i} in {path}."}
        toxic = {"name": "Toxicity", "score": 0.1, "success": True, "reason": "It is polite."}
        marks = [each | {"threshold": 0.5} for each in (facts | {"success": good}, toxic)]
        texts = {"input": f"Why {i}?", "expectedOutput": f"As {i}.", "actualOutput": f"{path} {i}"}
        return texts | {"name": f"test_case_{i}", "metricsData": marks}

    Path(path).write_text(json.dumps({"testCases": [case(i) for i in range(20)]}), "utf-8")


def test_a_deepeval_log_gives_each_metrics_score_and_reason(cli):
    deepeval_log("old.json", good=True)
    deepeval_log("new.json", good=False)
    asked, old, new = private(cli, "--from old.json --from new.json")["test_case_7"]
    assert asked.startswith("Worse") and "Prompt Why 7? Expected As 7." in asked
    assert old.startswith("old Pass") and "Facts 90%" in old and "old.json 7" in old
    assert new.startswith("new Fail") and "Facts 20%" in new and "Facts: Read 7 in new.json." in new


def test_tool_calls_are_shown_beside_the_call_that_was_expected(cli, server):
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    write_lines(
        "tools.jsonl",
        (
            {"id": f"q{i}", "question": f"What is {i} + {i}?", "tools": tools}
            | {"answer": {"name": "add", "arguments": {"n": i}}}
            for i in range(1, 11)
        ),
    )
    server.script = lambda asked: Answer(
        calls=[("add", {"n": -1 if asked.model == "bad" else asked.question})]
    )
    cli(f"compare {GOOD} {BAD} {TERMS} --questions tools.jsonl --grader tool-call --rule fixed")
    asked, old, new = private(cli)["q7"]
    assert "What is 7 + 7?" in asked and '"arguments": {"n": 7}' in asked
    assert "Pass" in old and 'Tool call: add({"n": 7})' in old
    assert "Fail" in new and 'Tool call: add({"n": -1})' in new and "read as" not in new


def test_of_several_checks_each_has_its_score_and_the_judges_words(cli, server):
    def checks(i):
        facts = {"grader": "contains", "target": f"ANSWER: {2 * i}", "metric": "facts"}
        return [facts, {"grader": "rubric-score", "target": "It is warm.", "metric": "tone"}]

    rows = [
        {"id": f"q{i}", "question": f"What is {i} + {i}?", "checks": checks(i)} for i in range(10)
    ]
    write_lines("checks.jsonl", rows)
    judged = Answer("Warm enough.\nSCORE: 7")
    server.script = lambda asked: judged if asked.model == "judge" else by_name(asked)
    cli(f"compare {GOOD} {BAD} --questions checks.jsonl --price 0,0 {JUDGE} --rule fixed")
    asked, old, new = private(cli)["q7"]
    assert "facts: contains: ANSWER: 14" in asked and "tone: rubric-score: It is warm." in asked
    assert old.startswith(f"{GOOD} Pass") and "facts 100%" in old and "Warm enough." in old
    assert new.startswith(f"{BAD} Fail") and "facts 0%" in new and "tone 66.67%" in new
