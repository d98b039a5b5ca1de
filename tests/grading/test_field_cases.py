"""Replies that graders get wrong in the field. The cases are model-labelled."""

import json
from pathlib import Path

import pytest

from nerfwatch.grading import grade

LINES = Path(__file__).with_name("field_cases.jsonl").read_bytes().splitlines()


@pytest.mark.parametrize("case", list(map(json.loads, LINES)), ids=lambda case: case["kind"])
def test_a_reply_from_the_field_is_graded_rightly(case):
    result = grade(case["reply"], case["target"], case["grader"], case.get("choices"))
    assert result.correct is case["correct"]
