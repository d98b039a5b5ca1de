"""The ways in which models give an answer. The cases are model-labelled."""

import pytest

from nerfwatch.grading import grade

PLANETS = ["Mercury", "Venus", "Earth", "Mars"]


def cases(table):
    return [(reply, answer) for answer, replies in table.items() for reply in replies]


CHOICES = {
    "B": [
        "B",
        "b",
        "(B)",
        "**B**",
        "B.",
        "B) Venus",
        "B. Venus\n\nIt is the hottest. Mercury is not.",
        "Venus",
        "It is Venus.",
        "answer: b",
        "ANSWER: *B*",
        "ANSWER: _B_",
        "__ANSWER:__ B",
        "ANSWER: `B`",
        "ANSWER: [B]",
        "ANSWER: <B>",
        'ANSWER: "B"',
        "ANSWER: 'B'",
        "ANSWER : B",
        "ANSWER:B\r\n",
        "ANSWER: B!",
        "ANSWER: “B” ✓",
        "ANSWER: B ✅",
        "ANSWER: I'd say B",
        "ANSWER: B\nA common mistake is to think the answer is A.",
        "**Answer**: B",
        "**Final Answer:**\n\n**B**",
        "### Answer\nB",
        "> ANSWER: B",
        "```\nANSWER: B\n```",
        "ANSWER: \\(B\\)",
        "ANSWER: $\\textbf{(B)}$",
        "ANSWER: $\\mathbf{B}$",
        "ANSWER: \\boxed{B}",
        "$$\\text{ANSWER: } B$$",
        "\\boxed{\\text{ANSWER: B}}",
        "\\boxed{\\textbf{(B) } Venus}",
        "ANSWER:\n$$\n\\boxed{B}\n$$",
        "ANSWER: Option B",
        "ANSWER: Venus",
        "ANSWER: Venus (B)",
        "ANSWER: B - Venus",
        "ANSWER: B — it is the hottest",
        "ANSWER: B (Venus)",
        "ANSWER: B Venus",
        "ANSWER: B: Venus",
        "ANSWER: **B**) Venus",
        "ANSWER: B because A is too small",
        "ANSWER: B, not A",
        "ANSWER: B, not A or C",
        "ANSWER: B (not A or C)",
        "ANSWER: B, I think",
        "ANSWER: B. A is wrong.",
        "ANSWER: The answer is B",
        "ANSWER: I think it is B.",
        "ANSWER: B\nA common wrong answer is A.",
        "ANSWER: B\nIf you meant the red one, the answer is D.",
        "ANSWER: B\nWhy this answer: A is too small.",
        "ANSWER: B\n\nI hope this answer helps!",
        "ANSWER: A\nWait, the answer is B.",
        "ANSWER: A. No, ANSWER: B",
        "Answer: A is too small, so we go on.\nThe answer is B.",
        "The answer is B.",
        "The answer is: B",
        "The correct answer is **(B) Venus**.",
        "The correct option is B",
        "So the answer is (B). A common mistake is to pick A.",
        "The answer is A. Hmm, no. The answer is B.",
        "Option B is correct.",
        "I would choose B.",
        "A) too small\nB) hot\nC) home\nD) red\n\nB",
        "A) too small\nB) hot\n\n**B) Venus**",
        "<answer>B</answer>",
        '{"answer": "B"}',
        "答案：B",
        "答案是B。",
        "正解はBです。",
        "Antwort: B",
        "ANSWER: A</think>ANSWER: B",
        "<thinking>ANSWER: A</thinking>B",
        "ANSWER: B\n<think>or ANSWER: A",
    ],
    "A": ["A", "ANSWER: A because it is nearest", "ANSWER: A Mercury", "The answer is A, Mercury."],
    None: [
        "A planet is a large body.",
        "The answer is a planet.",
        "ANSWER: a good question",
        "ANSWER: E",
        "ANSWER: AB",
        "ANSWER: A, B",
        "ANSWER: A/B",
        "ANSWER: A and B",
        "ANSWER: (A) or (B)",
        "ANSWER: **A** or **B**",
        "ANSWER: a or b",
        "ANSWER: Either A or B",
        "ANSWER: Both A and B",
        "ANSWER: A) Mercury or B) Venus",
        "ANSWER: A) Mercury, B) Venus",
        "ANSWER: A (or maybe B)",
        "ANSWER: A or B depending on the year",
        "ANSWER: A, B, C, or D",
        "ANSWER: A B C D",
        "ANSWER: Venus or Mars",
        "\\boxed{A} or \\boxed{B}",
        "ANSWER: B is wrong",
        "ANSWER: anything but B",
        "ANSWER: B cells are not planets",
        "ANSWER: C++",
        "ANSWER: D.C. is a city",
        "ANSWER: N/A",
        "ANSWER: None of the above",
        "ANSWER: Definitely unclear",
        "ANSWER: A\nANSWER: I cannot tell",
        "ANSWER:",
        "The answer is not B.",
        "It is not Venus.",
        "A) Mercury\nB) Venus\nC) Earth\nD) Mars",
        "The gap is \\boxed{\\Delta C}",
    ],
}

NUMBERS = {
    "42": [
        "42",
        "42.",
        "forty-two",
        "ANSWER: +42",
        "ANSWER: 042",
        "ANSWER: \\$42.00",
        "ANSWER: €42",
        "ANSWER: USD 42",
        "ANSWER: 42 km/h",
        "ANSWER: 42kg",
        "ANSWER: 42 m²",
        "ANSWER: 42 m s^-1",
        "ANSWER: 42 \\text{ cm}^3",
        "ANSWER: 42°C",
        "ANSWER: 42^\\circ",
        "ANSWER: 42%",
        "ANSWER: x = 42",
        "ANSWER: ≈ 42",
        "ANSWER: ~42",
        "ANSWER: about 42",
        "ANSWER: 6 × 7 = 42",
        "ANSWER: 42 (6 × 7)",
        "ANSWER: 42 (not 41 or 43)",
        "ANSWER: 42, not 41",
        "ANSWER: 42 apples in 3 boxes",
        "ANSWER: 42 - the product of 6 and 7",
        "ANSWER: She has 42 apples.",
        "ANSWER: 84/2",
        "ANSWER: US$42",
        "ANSWER: ٤٢",
        "ANSWER: 42, 7 times as many",
        "ANSWER: The total is 42 for 7 days",
        "ANSWER: 41\nWait, no: it is 42.",
        "ANSWER:\n\n42\n\nChecked 2 times.",
        "Answer: First take 6 rows of 7.\nSo \\boxed{42}.",
        "Answer: To count the seats, take each of the 6 rows in turn and add them.\nThat is 42.",
        "6 * 7 = 42\n#### 42",
        "The answer is 42, from 6 rows of 7.",
        "The final answer is $\\boxed{42}$. I hope it is correct.",
        "She makes **$42** over the 7 days.",
        "Step 1: 6 rows.\nSo there are 42 seats.\nAnything else?",
        "There are 42 seats (6 rows of 7).",
        "Die Antwort ist 42.",
        "答えは42です。",
    ],
    "-42": [
        "ANSWER: -42",
        "ANSWER: –42",
        "ANSWER: -$42",
        "ANSWER: $-42$",
        "It fell to -42.",
        "-42",
    ],
    "1234567.5": [
        "1,234,567.5",
        "ANSWER: 1 234 567.50",
        "ANSWER: 1\u202f234\u202f567,5",
        "ANSWER: 1.234.567,5",
        "ANSWER: 12,34,567.5",
        "\\boxed{1{,}234{,}567.5}",
        "ANSWER: 1\\,234\\,567.5",
    ],
    "1500000": ["1.5 million", "1.5E+6", "1.5 × 10⁶", "ANSWER: $1.5 \\cdot 10^{6}$", "1.500.000"],
    "1.5": ["1½", "1 1/2", "1,5", "ANSWER: \\frac{3}{2}", "1\\frac12", "ANSWER: 3/2 or 1.5"],
    "-0.5": ["-.5", "ANSWER: -\\dfrac{1}{2}", "ANSWER: \\frac{-1}{2}", "−½", "-5 x 10^-1"],
    "1/3": ["ANSWER: 2/6", "ANSWER: 1/3 ≈ 0.333"],
    "1024": ["ANSWER: 2^{10}", "ANSWER: 2¹⁰"],
    "0": ["ANSWER: -0.0", "ANSWER: zero"],
    None: [
        "I cannot tell.",
        "ANSWER: unknown\nI tried 3 ways.",
        "ANSWER: 12 or 13",
        "ANSWER: 12 apples or maybe 13",
        "ANSWER: 12 (or 13)",
        "ANSWER: either 12 or 13",
        "ANSWER: between 12 and 13",
        "ANSWER: 12-13",
        "ANSWER: 12 to 13",
        "ANSWER: 12, 13",
        "ANSWER: 12; 13",
        "ANSWER: not 12",
        "ANSWER: more than 12",
        "ANSWER: 3 + 4",
        "ANSWER: 2\\pi",
        "ANSWER: \\sqrt{2}",
        "ANSWER: \\frac{\\pi}{2}",
        "ANSWER: 1.2.3",
        "ANSWER: 3:45",
        "ANSWER: 1/0",
        "ANSWER: NaN",
        "It is 12 or 13.",
        "\\boxed{12} or \\boxed{13}",
    ],
}


@pytest.mark.parametrize(("reply", "answer"), cases(CHOICES))
def test_the_chosen_letter_is_found_and_prose_is_not_taken_for_one(reply, answer):
    result = grade(reply, "B", "choice", PLANETS)
    assert (result.answer, result.correct) == (answer, answer == "B")


@pytest.mark.parametrize("key", ["B", "b", "(B)", "Venus", "B) Venus", ["Mercury", "Venus"]])
def test_a_choice_key_is_a_letter_or_the_text_of_an_option(key):
    assert grade("ANSWER: B", key, "choice", PLANETS).correct
    assert not grade("ANSWER: C", key, "choice", PLANETS).correct


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("So the answer is (B) 12/25/1937.", "B"),
        ("ANSWER: I", "I"),
        ("ANSWER: I) white", "I"),
        ("ANSWER: I think B", "B"),
        ("ANSWER: I'm not sure", None),
        ("ANSWER: I, for one, cannot say", None),
        ("ANSWER: N/A", None),
        ("I am unable to help.", None),
    ],
)
def test_options_may_live_in_the_prompt(reply, answer):
    assert grade(reply, "(B)", "choice").answer == answer


def test_options_that_look_like_letters_or_hedges_are_read_as_options():
    assert grade("ANSWER: D", "O", "choice", ["A", "B", "AB", "O"]).correct
    assert grade("ANSWER: C) A and B", "C", "choice", ["x", "y", "A and B"]).correct
    assert grade("ANSWER: A red giant", "B", "choice", ["A dwarf", "A red giant"]).correct
    assert grade("ANSWER: Co", "B", "choice", ["CO", "Co"]).correct


@pytest.mark.parametrize(("reply", "answer"), cases(NUMBERS))
def test_the_stated_number_is_found_in_one_spelling(reply, answer):
    result = grade(reply, 42, "number")
    assert (result.answer, result.correct) == (answer, answer == "42")


def test_a_percentage_is_also_its_share():
    assert grade("ANSWER: 35%", 0.35, "number").correct
    assert grade("ANSWER: 0.35", "35%", "number").correct
    assert not grade("ANSWER: 0.35", 35, "number").correct
    assert not grade("ANSWER: 0.35%", "35%", "number").correct


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("70", "Thus the sum is $\\boxed{070}$.", "\\boxed{71}"),
        ("70", "So we get $70$.", "It is not $70$."),
        ("70", "There are 70 ways.", "ANSWER: 70 or 71"),
        ("70", "ANSWER: 70 ways", "ANSWER: 70x"),
        ("70", "ANSWER: 7 \\cdot 10 = 70", "ANSWER: -70"),
        ("70", "ANSWER: \\binom{8}{4}", "ANSWER: 70!"),
        ("70", "ANSWER: 70 \\text{ cm}^2", "ANSWER: 70^2"),
        ("70", "Answer: We count cases.\n\\[\n\\boxed{70}\n\\]", "\\boxed{70} Oops: \\boxed{7}"),
        ("1000", "ANSWER: 1,000", "ANSWER: 1,001"),
        ("\\frac{1}{3}", "ANSWER: \\frac13", "ANSWER: 0.333333333"),
        ("\\frac{3}{2}", "ANSWER: 1\\frac{1}{2}", "ANSWER: 2/3"),
        ("\\frac{\\sqrt{2}}{2}", "ANSWER: 1/√2", "ANSWER: 0.7071068"),
        ("2\\sqrt{3}", "ANSWER: sqrt(12)", "ANSWER: 3√2"),
        ("2\\sqrt{3}", "ANSWER: $2\\sqrt3 \\approx 3.46$", "ANSWER: 2"),
        ("1+\\sqrt{2}", "ANSWER: \\sqrt{3+2\\sqrt{2}}", "ANSWER: 1-\\sqrt{2}"),
        ("\\frac{\\pi}{2}", "ANSWER: 0.5*pi", "ANSWER: π/3"),
        ("x^2+2x+1", "ANSWER: (x+1)²", "ANSWER: (x-1)^2"),
        ("x^2+2x+1", "ANSWER: x**2 + 2*x + 1", "ANSWER: y^2+2y+1"),
        ("2abc", "ANSWER: 2cba", "ANSWER: 2ab"),
        ("y=2x+1", "ANSWER: y = 1 + 2x", "ANSWER: y = 2x - 1"),
        ("x=6", "ANSWER: 6", "ANSWER: x = 7"),
        ("3+4i", "ANSWER: 4i + 3", "ANSWER: 3 - 4i"),
        ("(2,5)", "ANSWER: (x, y) = (2, 5)", "ANSWER: [2, 5]"),
        ("(1,2,3)", "ANSWER: (1, 2, 3).", "ANSWER: (3, 2, 1)"),
        ("(1,2,3)", "ANSWER: (1,2,\\frac{6}{2})", "ANSWER: (1, 2)"),
        ("(5,2)", "ANSWER: (5, 2)", "ANSWER: (2, 5)"),
        ("(1,200)", "ANSWER: (1, 200)", "ANSWER: 1200"),
        ("(2,5)", "ANSWER: (2, 5)", "ANSWER: \\{2, 5\\}"),
        ("1011_2", "ANSWER: 1011_{2}", "ANSWER: 1011_3"),
        ("i", "ANSWER: \\sqrt{-1}", "ANSWER: -i"),
        ("[0,1)", "ANSWER: \\left[0, 1\\right)", "ANSWER: [0, 1]"),
        ("(-\\infty,3]", "ANSWER: x ≤ 3", "ANSWER: (-∞, 3)"),
        ("\\{1,2\\}", "ANSWER: \\{2, 1\\}", "ANSWER: \\{1, 2, 3\\}"),
        ("\\{1,2\\}", "ANSWER: {2, 1}", "ANSWER: 1"),
        ("-2, 3", "\\boxed{3} and \\boxed{-2}", "\\boxed{3}"),
        ("-2, 3", "ANSWER: x = 3 or x = -2", "ANSWER: x = 3 or x = 2"),
        ("45^\\circ", "ANSWER: 45 degrees", "ANSWER: 54°"),
        ("25\\%", "ANSWER: 25%", "ANSWER: 2.5%"),
        ("25", "ANSWER: 25\\%", "ANSWER: 0.25"),
        ("\\frac{1}{4}", "ANSWER: 25%", "ANSWER: 25"),
        ("10^{-20}", "ANSWER: 1e-20", "ANSWER: 10^{-21}"),
        ("2^{-99}\\pi", "ANSWER: \\frac{\\pi}{2^{99}}", "ANSWER: 2^{-98}\\pi"),
        ("(10^{-30}, 1)", "ANSWER: (\\frac{1}{10^{30}}, 1)", "ANSWER: (0, 1)"),
        ("2^{100}+1", "ANSWER: 1 + 4^{50}", "ANSWER: 2^{100}"),
        ("2^{20250}-1", "ANSWER: -1 + 2^{20250}", "ANSWER: 2^{20250}"),
        ("\\ln 4", "ANSWER: 2 ln(2)", "ANSWER: \\ln 2"),
        ("\\infty", "ANSWER: ∞", "ANSWER: -\\infty"),
        ("\\text{even}", "ANSWER: Even.", "ANSWER: odd"),
        (
            "\\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}",
            "\\boxed{\\begin{bmatrix}1\\\\2\\end{bmatrix}}",
            "\\boxed{\\begin{pmatrix}2\\\\1\\end{pmatrix}}",
        ),
    ],
)
def test_maths_is_compared_by_value(key, right, wrong):
    assert grade(right, key, "math") == grade(f"ANSWER: {key}", key, "math")
    assert grade(right, key, "math").correct
    assert not grade(wrong, key, "math").correct


def test_equal_wrong_expressions_have_one_spelling():
    replies = ["\\frac{1}{\\sqrt{2}}", "\\frac{\\sqrt{2}}{2}", "0.5\\sqrt{2}"]
    assert {grade(reply, "1", "math").answer for reply in replies} == {"sqrt(2)/2"}


@pytest.mark.parametrize(
    ("reply", "answer"),
    cases(
        {
            '{"n":5}': [
                '{"n": 5e0}',
                '```\n{\n  "n": 5\n}\n```\nHere {"n": 0} would mean none.',
                'For the form {"n": ...}, the value is {"n": 5} [1].',
                'Using {braces} and "quotes, in [0, 1): {"n": 5}',
                'First {"n": 4}. Then {"n": 5}.',
                '{"n": 4}\nWait, it is {"n": 5}.',
                '```json\n{"n": 4}\n```\nFixed:\n```json\n{"n": 5}\n```',
                '{"n": 5}\n\nThe format was {"n": <count>}',
                'ANSWER: {"n": 5}',
                'It is {"n": 5}, where {} would mean none.',
                'Step [2 of 3, after a "{" sign: {"n": 5}',
            ],
            '{"n":true}': ['{"n": true}'],
            '{"n":"5"}': ['{"n": "5"}'],
            '{"m":null,"n":5}': ['{"n": 5, "m": null}'],
            '[{"n":5}]': ['Here: [{"n": 5}]'],
            '{"n":5.0000000000000000001}': ['{"n": 5.0000000000000000001}'],
            '{"n":"<think>x</think>"}': ['{"n": "<think>x</think>"}'],
            None: [
                '{"outer": {"n": 5}, "more": ',
                '[{"n": 5}, {"n"',
                "{'n': 5}",
                '{"n": 5,}',
                '{"n": NaN}',
                '{"n": 4, "n": 5}',
                "No JSON here.",
            ],
        }
    ),
)
def test_the_final_json_value_is_found_and_never_repaired(reply, answer):
    for key in ({"n": 5}, '{"n": 5.0}'):
        result = grade(reply, key, "json")
        assert (result.answer, result.correct) == (answer, answer == '{"n":5}')


def test_json_keeps_its_types_apart():
    assert not grade("[true]", [1], "json").correct
    assert not grade("[0]", [False], "json").correct
    assert grade("```json\nnull\n```", "null", "json").correct
    assert grade("ANSWER: 7", 7, "json").correct


def test_a_schema_accepts_only_valid_values():
    schema = {
        "type": "object",
        "required": ["total"],
        "properties": {"total": {"$ref": "#/$defs/money"}},
        "$defs": {"money": {"type": "number", "multipleOf": 0.01}},
    }
    assert grade('Sure: {"total": 19.99} [1]', schema, "json-schema").correct
    assert not grade('{"total": "19.99"}', schema, "json-schema").correct
    assert grade("no", schema, "json-schema").answer is None


@pytest.mark.parametrize(
    ("grader", "key", "right", "wrong"),
    [
        ("exact", "007", "007", "7"),
        ("exact", 0, "0", "00"),
        ("exact", False, "False", "True"),
        ("exact", ["UK", "Britain"], "Britain", "Great Britain"),
        ("exact", "Lisbon", "Not Porto.\n**ANSWER:** Lisbon", "Not Lisbon"),
        ("exact", "a\nb", "a\r\nb", "a b"),
        ("exact", "x²", "x²", "x2"),
        ("contains", "New York", "in new\nyork", "<think>New York?</think>Boston"),
        ("contains", "<think>", "Use the <think> tag.", "Use a tag."),
        ("regex", "^yes$", "<think>no</think>\nyes\n", "Yes"),
    ],
)
def test_text_is_compared_as_text(grader, key, right, wrong):
    assert grade(right, key, grader).correct
    assert not grade(wrong, key, grader).correct


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("ANSWER: 77K", ["77", "77000", "77 K", "77K"], ["78", "7700"]),
        ("Nitrogen boils at 77K.", ["77"], ["196"]),
        ("ANSWER: 6M", ["6", "6000000"], ["6000"]),
        ("ANSWER: 300K", ["300", "300000"], ["3"]),
        ("ANSWER: 0.5M", ["0.5", "500000"], ["5"]),
        ("ANSWER: 77 kelvin", ["77K"], ["77000", "$77K"]),
        ("ANSWER: $6M", ["6000000", "6M"], ["6"]),
        ("ANSWER: 6M dollars", ["6000000"], ["6"]),
        ("ANSWER: 6M USD", ["6000000"], ["6"]),
        ("ANSWER: 6M HCl", ["6", "6M"], ["6000"]),
        ("ANSWER: 77K or 78K", [], ["77", "77000", "78"]),
    ],
)
def test_k_and_m_are_a_unit_or_a_scale_unless_the_reply_shows_which(reply, right, wrong):
    assert [key for key in right + wrong if grade(reply, key, "number").correct] == right
