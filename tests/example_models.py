"""The mock models behind the docs' examples. They answer rightly, unless WEAK.

Nothing here is random, so an example's verdict never changes by luck.
"""

import json
import re
import zlib
from collections import Counter

from mock_server import Answer

from nerfwatch.questions import Question

WEAK = ("haiku", "small")  # Misses three questions in five.
SLOW = ("gpt-4.1-nano", "slow")  # Is right, but takes half a second.
WORDS = ("amber", "birch", "coral", "delta", "ember", "fjord", "grove", "heron", "iris", "jade")


class ExampleModels:
    """A script for the mock server. It knows the answer to every question that nerfwatch makes."""

    def __init__(self, monkeypatch):
        self.questions, self.times_asked = {}, Counter()
        make = Question.__init__

        def make_and_remember(question, *fields, **named):
            make(question, *fields, **named)
            self.questions[question.prompt] = question

        monkeypatch.setattr(Question, "__init__", make_and_remember)

    def __call__(self, asked):
        if "JUDGEMENT: TIE" in asked.prompt:
            return Answer(f"JUDGEMENT: {_better_reply(asked.prompt)}")
        known = [text for text in list(self.questions) if text in asked.prompt]
        question = self.questions[max(known, key=len)] if known else None
        # By path too, so that two hosts of one model give the very same answers.
        self.times_asked[asked.path, asked.model, asked.prompt] += 1
        turn = self.times_asked[asked.path, asked.model, asked.prompt]
        delay = 0.5 if any(name in asked.model for name in SLOW) else 0.0
        if question is None or question.target is None:
            return Answer(_habit(asked, turn), delay=delay)
        passes = _passes(asked.model, question, turn)
        if isinstance(question.target, dict):
            return Answer(json.dumps(question.target if passes else {}), delay=delay)
        text = f"ANSWER: {question.target if passes else -1}"
        return Answer(text, delay=delay, output_tokens=_length(asked, question))


def _number(*parts):
    return zlib.crc32(repr(parts).encode())


def _difficulty(question):
    """That of a generated question, or else 0."""
    found = re.search(r"-d(\d+)-", question.id)
    return int(found[1]) if found else 0


def _passes(model, question, turn):
    if any(name in model for name in WEAK) and _number(question.id) % 5 < 3:
        return False
    if _difficulty(question) > 6:
        return False
    sometimes_missed = _difficulty(question) > 3 and _number(question.id) % 4 == 0
    # Only in calibration, so that no later A/A check can fail by luck.
    return not (sometimes_missed and turn in (2, 4))


def _length(asked, question):
    """Hard questions take long replies, whose length gives away the model and its effort."""
    if not _difficulty(question):
        return 10
    usual = 300 + _number(asked.model, question.id) % 600
    return usual // 4 if '"low"' in json.dumps(asked.body) else usual


def _habit(asked, turn):
    """Each model has its own favourite word for each prompt, which it gives two times in three."""
    return WORDS[_number(asked.model, asked.prompt, turn % 3 == 0) % len(WORDS)]


def _better_reply(prompt):
    """A judge that knows a model's reply from an irrelevant one, and has no other preference."""
    replies = dict(re.findall(r'^Reply ([AB]): "(.*)"$', prompt, re.MULTILINE))
    relevant = [name for name, reply in replies.items() if reply in WORDS]
    return relevant[0] if len(relevant) == 1 else "TIE"
