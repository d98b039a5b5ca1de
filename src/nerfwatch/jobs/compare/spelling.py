"""Catching a mistyped `--metric`: before any call, or else from the first graded reply."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from nerfwatch.grading import CHECKS, GIVEN_GRADERS, REPORTED, combined, is_own, sources_of
from nerfwatch.questions import Question, graders_of
from nerfwatch.records import ONLY_METRIC, Outcome, Sample
from nerfwatch.sampling.checking import Marked
from nerfwatch.verdicts.compare import unknown_metric


def check_metrics(questions: Sequence[Question], wanted: Collection[str]) -> None:
    """Refuse a metric that no question will give, unless only the replies can show that."""
    if not wanted or any(is_own(name) or name == REPORTED for name in graders_of(questions)):
        return
    names: set[str | None] = set()
    for question in questions:
        if question.grader == CHECKS:
            marked: Marked = [(check, {None: 1}) for check in question.all_checks]
            names.update(combined(marked, question.threshold))
        else:
            names.add(None)
    known = sorted(name or ONLY_METRIC for name in names)
    for name in wanted:
        if name not in known:
            raise unknown_metric(name, known)


class MetricSpelling:
    """Refuses a metric that the first graded reply lacks, unless other questions may have it."""

    def __init__(self, questions: Sequence[Question], wanted: Sequence[str]) -> None:
        self._questions, self._unchecked = questions, wanted

    def check(self, sample: Sample) -> None:
        if not self._unchecked or sample.outcome is not Outcome.OK:
            return
        given = sorted(score.metric or ONLY_METRIC for score in sample.scores) or [ONLY_METRIC]
        wanted, self._unchecked = self._unchecked, ()
        for name in wanted:
            if name not in given and self._is_mistyped(name, given):
                raise unknown_metric(name, given)

    def _is_mistyped(self, name: str, given: Sequence[str]) -> bool:
        """A metric that only some questions have is named in them, or in the grader's file.

        With no file to read, only a near miss of a `given` name is surely a slip.
        """
        own = {each for each in graders_of(self._questions) if is_own(each) or each == REPORTED}
        unreadable = own & {REPORTED, *GIVEN_GRADERS}
        texts = [repr((each.variables, each.family, each.checks)) for each in self._questions]
        if any(question.checks for question in self._questions):
            texts.append("pass score")
        for grader in own - unreadable:
            texts += [file.read_text("utf-8", "replace") for file in sources_of(grader)]
        if not own or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", "\n".join(texts)):
            return False
        return not unreadable or bool(get_close_matches(name, given, cutoff=0.75))
