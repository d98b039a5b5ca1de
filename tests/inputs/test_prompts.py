import json
import re
from datetime import date

import pytest

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import grade, instruction
from nerfwatch.questions import (
    Message,
    Question,
    generate_receipts,
    read_questions,
    render,
    with_graders,
    write_questions,
)

QUESTION = Question("q1", "Is {# {{city}} big?", "yes", variables={"city": "{{question}}"})


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        (None, "Is {# {{city}} big?"),
        ("Be brief.\n", "Be brief.\n\nIs {# {{city}} big?"),
        ('{question} As {"a": {"b": 1}}', 'Is {# {{city}} big? As {"a": {"b": 1}}'),
        ("{{ City }}: {{input}}", "{{question}}: Is {# {{city}} big?"),
        ("Describe {{city}}.", "Describe {{question}}."),
    ],
)
def test_data_is_substituted_once(template, sent):
    assert render(QUESTION, template) == (Message("user", sent),)


@pytest.mark.parametrize("name", ["target", "answer", "solution", "typo", "question | upper"])
def test_a_template_cannot_reach_the_answer(file, name):
    [question] = read_questions(file("q.csv", "question,answer,solution\nQ?,4,It is 4"))
    with pytest.raises(NerfwatchError, match=name):
        render(question, f"{{{{{name}}}}}")


def test_choices_and_the_instruction_follow_the_question():
    history = (Message("user", "Hi"), Message("assistant", "Hello"))
    [question] = with_graders([Question("1", "Which?", "B", ("x", "y"), history=history)], None)
    asked = f"Which?\n\nA) x\nB) y\n\n{instruction('choice')}"
    assert render(question, system="S") == (
        Message("system", "S"),
        *history,
        Message("user", asked),
    )


def test_a_question_keeps_its_own_grader_and_others_take_the_default():
    questions = [Question("1", "Q", "4", grader="number"), Question("2", "Q", "Oslo")]
    assert [each.grader for each in with_graders(questions, "exact")] == ["number", "exact"]
    with pytest.raises(NerfwatchError, match=r'"2".*--grader'):
        with_graders(questions, None)
    with pytest.raises(NerfwatchError, match='"2"'):
        with_graders(questions, "number")


def test_the_grader_decides_what_a_list_means(file):
    listed = read_questions(file("q.json", '[{"input": "Q", "target": [1.10, 2]}]'))
    assert with_graders(listed, "exact")[0].target == ["1.10", "2"]
    cell = read_questions(file("q.csv", 'input,target\nQ,"[1.10, 2]"'))
    assert with_graders(cell, "exact")[0].target == "[1.10, 2]"
    assert with_graders(cell, "json") == with_graders(listed, "json")


def test_receipts_follow_their_seed_and_survive_a_file(tmp_path):
    receipts = generate_receipts(40, seed=1)
    assert receipts[:5] == generate_receipts(5, seed=1) != generate_receipts(5, seed=2)
    write_questions(tmp_path / "receipts.csv", receipts)
    assert read_questions(tmp_path / "receipts.csv") == receipts


def test_every_receipt_can_be_solved_from_its_text():
    for question in generate_receipts(300, seed=3):
        head, body, foot = question.prompt.split("Receipt:\n")[1].split("\n\n")
        currency = "USD" if "$" in body else "EUR" if "€" in body else "GBP"
        first, second, year = map(int, re.findall(r"\d+", head.splitlines()[2])[:3])
        month, day = (first, second) if currency == "USD" else (second, first)
        total, units = 0, {}
        for line in body.splitlines():
            label, amount = line[:28].strip(), line[28:]
            if "included" not in label:
                total += int(re.sub(r"[^\d-]", "", amount))
            if label.startswith("VOID "):
                del units[label.removeprefix("VOID ")]
            elif not label.startswith(("Tax", "Coupon")):
                quantity, _, product = label.rpartition(" x ")
                units[product] = int(quantity or 1)
        card = re.search(r"Paid by .* (\d{4})", foot)
        answer = {
            "merchant": head.splitlines()[0],
            "date": str(date(year, month, day)),
            "currency": currency,
            "units": sum(units.values()),
            "total_cents": total,
            "card_last4": card and card[1],
        }
        assert total > 0
        assert grade(json.dumps(answer), question.target, grader="json").correct
