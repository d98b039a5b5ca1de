"""Every question of a private report, worst first, with its replies side by side."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from nerfwatch.grading.checks import WHOLE
from nerfwatch.jobs.transcripts import Answer, Tally, Transcript, Transcripts
from nerfwatch.providers import scrubber
from nerfwatch.records import ONLY_METRIC, Outcome
from nerfwatch.report.entries import Change, Entry, Explorer, Move, Reply
from nerfwatch.report.public import question_label
from nerfwatch.stats.interval import Interval
from nerfwatch.tables import public_id
from nerfwatch.verdicts.compare import Comparison
from nerfwatch.verdicts.watch import Status

_ORDER: list[Move] = ["worse", "moved", "better", "same", "unscored"]
_GIST, _NOT_FLAGGED = 100, "Not flagged"
_ROUNDING, _TIE = 1e-9, 0.5
_OUTCOMES = {
    Outcome.UNPARSABLE: "The grader found no answer in this reply.",
    Outcome.CUT_OFF: "The reply was cut off at the token limit.",
    Outcome.OVER_LIMIT: "The reply broke a limit on cost or latency.",
    Outcome.REFUSED: "The model refused.",
    Outcome.REJECTED: "The reply was not a single answer from the model that was asked.",
    Outcome.ERROR: "The call failed, or its reply could not be graded.",
}


def comparison_explorer(
    found: Transcripts, results: Sequence[Comparison], worst: Comparison
) -> Explorer:
    """`results` are in the order of the candidates' sides."""
    metrics = [part.name for part in sorted(worst.metrics, key=lambda p: p.name != worst.metric)]
    sides = sorted(range(1, len(found.sides)), key=lambda side: results[side - 1] is not worst)
    labels = {side: _labels(results[side - 1]) for side in sides}

    def changes(transcript: Transcript) -> list[Change]:
        seen = []
        for side in sides:
            for metric in metrics:
                before, after = (Tally.of(transcript.sides[at], metric) for at in (0, side))
                change = _preference(after) if worst.judge else _change(before, after)
                judged = results[side - 1].metric in (None, metric)
                label = labels[side].get(transcript.item) if judged else None
                # The verdict counts some failed calls, such as a time-out, as lost questions.
                failed = any(each.outcome is Outcome.ERROR for each in transcript.sides[side])
                if label and (change.move == "worse" or failed):
                    change = replace(change, move="worse", label=label)
                seen.append(change)
        return seen

    names = [worst.baseline, *(result.candidate for result in results)]
    explorer = _explorer(replace(found, sides=names), changes, [p.name for p in worst.families])
    return replace(explorer, candidates=[names[side] for side in sides], metrics=metrics)


def watch_explorer(found: Transcripts, status: Status) -> Explorer:
    """Every question's score wanders, so only those that the watch singled out are marked."""
    moved = {public_id(each.item): each for each in status.moved_questions}

    def changes(transcript: Transcript) -> list[Change]:
        change = _change(*transcript.tallies)
        if each := moved.get(transcript.item):
            return [_as_moved(change, each.signals, each.token_ratio)]
        if change.move == "unscored" and any(each.samples for each in transcript.tallies):
            return [change]
        return [replace(change, move="same", label=_NOT_FLAGGED)]

    fallen = [family.family for family in status.families if family.moved]
    return replace(_explorer(found, changes, fallen), unmarked=_NOT_FLAGGED)


def _labels(result: Comparison) -> dict[str, str]:
    groups = {"Worse": result.worse_ids, "Flaky": result.flaky, "Broke": result.broken}
    return {public_id(item): label for label, items in groups.items() for item in items}


def _change(before: Tally, after: Tally) -> Change:
    scores = f"{_tally(before)} → {_tally(after)}" if before.samples or after.samples else ""
    if before.mean is None or after.mean is None:
        return Change("unscored", "Not compared", scores, 0)
    drop = before.mean - after.mean
    if abs(drop) < _ROUNDING:
        return Change("same", "No change", scores, 0)
    move: Move = "worse" if drop > 0 else "better"
    return Change(move, move.capitalize(), scores, round(drop, 4))


def _preference(won: Tally) -> Change:
    change = _change(Tally(won.samples - won.points, won.samples), won)
    return replace(change, scores="" if won.mean is None else f"won {won.mean:.0%} of rulings")


def _as_moved(change: Change, signals: Sequence[str], ratio: Interval | None) -> Change:
    if "accuracy" in signals and change.move in ("worse", "better"):
        return change
    if "length" in signals and ratio:
        return replace(change, move="moved", label="Longer" if ratio.estimate > 1 else "Shorter")
    return replace(change, move="moved", label="New answer")


def _tally(tally: Tally) -> str:
    if tally.mean is None:
        return "no score"
    is_count = float(tally.points).is_integer()
    return f"{tally.points:,.0f} of {tally.samples:,}" if is_count else f"{tally.mean:.1%}"


def _explorer(
    found: Transcripts, changes: Callable[[Transcript], list[Change]], fallen: Sequence[str]
) -> Explorer:
    """`fallen` has the families to put first."""
    named = {transcript.family for transcript in found.questions if transcript.family}
    families = [*(name for name in fallen if name in named), *sorted(named - set(fallen))]
    places: dict[str | None, int] = {name: place for place, name in enumerate(families)}
    scrub = scrubber()
    entries = [
        _entry(each, changes(each), places.get(each.family), scrub) for each in found.questions
    ]

    def rank(entry: Entry) -> tuple[object, ...]:
        change = entry.changes[0]
        family = len(families) if entry.family is None else entry.family
        # Only what got worse goes by family: among the rest, the largest fall is of most interest.
        where = family if change.move == "worse" else 0
        is_quiet = change.move in ("same", "unscored") and not entry.failing
        order = is_quiet, _ORDER.index(change.move), where, change.label != "Broke"
        return *order, -change.drop, entry.id

    told = list(found.prompts.items())
    return Explorer(found.sides, sorted(entries, key=rank), families, told, found.notes)


def _entry(
    transcript: Transcript, changes: list[Change], family: int | None, scrub: Callable[[str], str]
) -> Entry:
    names = (transcript.own_id, question_label(transcript.item))
    return Entry(
        id=transcript.item,
        aliases=[name for name in names if name not in ("", transcript.item, transcript.prompt)],
        family=family,
        changes=changes,
        # Before it is cut, since a part of a key would not be recognised later.
        gist=_gist(scrub(transcript.gist or transcript.prompt)),
        prompt=transcript.prompt,
        expected=transcript.expected,
        protected=transcript.protected,
        sides=[_replies(side) for side in transcript.sides],
    )


def _gist(question: str) -> str:
    line = " ".join(question[: 4 * _GIST].split())
    return line if len(line) <= _GIST else f"{line[:_GIST].rstrip()}…"


def _replies(answers: Sequence[Answer]) -> list[Reply]:
    """Replies that are alike in text and grade are shown once."""
    alike: dict[Reply, list[Answer]] = defaultdict(list)
    for answer in answers:
        alike[_reply(answer)].append(answer)
    return [replace(reply, when=_when(same)) for reply, same in alike.items()]


def _when(answers: Sequence[Answer]) -> str:
    parts = []
    if counted := dict.fromkeys(each.when for each in answers if each.counts):
        parts.append(", ".join(counted))
    if aside := dict.fromkeys(each.when for each in answers if not each.counts):
        parts.append(f"{', '.join(aside)} (not in the verdict)")
    text = "; ".join(parts)
    if len(answers) > 1:
        text = f"{len(answers):,} times: {text}"
    sizes = {each.tokens for each in answers}
    if len(sizes) == 1 and None not in sizes:
        text += f" · {sizes.pop():,} tokens"
    return text


def _grade(answer: Answer) -> tuple[str, str]:
    """A style, and the grade in words."""
    scores = list(answer.scores.values())
    if not scores:
        has_no_key = answer.outcome is Outcome.OK and not answer.is_preference
        return ("plain", "Reply") if has_no_key else ("unscored", "Not scored")
    if answer.is_preference:
        if scores[0] == _TIE:
            return "plain", "Tie with the baseline"
        return ("pass", "Preferred") if scores[0] > _TIE else ("fail", "Baseline preferred")
    if WHOLE in answer.scores:  # Its checks have been weighed already.
        scores = [answer.scores[WHOLE]]
    if all(score == 1 for score in scores):
        return "pass", "Pass"
    if not any(scores):
        return "fail", "Fail"
    return "partial", "Partly passed" if len(scores) > 1 else f"Scored {_percent(scores[0])}"


def _percent(score: float) -> str:
    return f"{100 * score:.4g}%"


def _reply(answer: Answer) -> Reply:
    scores = answer.scores
    marks = [f"{metric or ONLY_METRIC} {_percent(score)}" for metric, score in scores.items()]
    why = [
        " · ".join(marks) if len(marks) > 1 else "",
        _OUTCOMES.get(answer.outcome, ""),
        f"Reason: {answer.reason}." if answer.reason else "",
        f"The answer was read as: {answer.read}" if answer.read else "",
    ]
    style, grade = _grade(answer)
    reasons = tuple(filter(None, why))
    return Reply(style, grade, "", reasons, answer.text, tuple(answer.words), answer.prompt)
