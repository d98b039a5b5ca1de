"""A verification in words and tables."""

import math
from collections.abc import Mapping
from datetime import datetime

from nerfwatch.jobs.verify import Verified
from nerfwatch.report.page import Table, filled
from nerfwatch.report.wording import ends, number, one_line, with_ends
from nerfwatch.stats.identity import UNRELATED
from nerfwatch.text import count, money
from nerfwatch.verdicts.severity import severity
from nerfwatch.verdicts.verify import DIFFERENT_FROM, Tell, Verification

_SCALE = f"unrelated models differ by about {UNRELATED:.1f}"
_LOGPROB_SCALE = "8-bit weights give about 0.06 and 4-bit weights 0.2 or more"
_TELLS = {
    "hidden-prompt": "{arm} counts {size} more input tokens on every call, as a hidden system "
    "prompt would.",
    "tokenizer": "{arm} counts the tokens of the same prompts differently, as another tokenizer "
    "would.",
    "billed-tokens": "{arm} bills about {size} more output tokens for a reply of the same length, "
    "from hidden thinking or a padded bill.",
    "cache": "{arm} served replies from a cache: {size} came again with the same id.",
    "never-varies": "{arm} always gives the same answer to a question, as a cache or temperature 0 "
    "would.",
}
_DOUBTS = {
    "cached": "Some replies came from a cache, which hides the model. Turn the cache off.",
    "lost-replies": "Too many replies failed, or were empty, refused or cut off ({lost}). If they "
    "were cut off, raise --max-tokens.",
    "unanswered": "Some questions were answered by only one of the two models.",
    "no-variety": "The answers vary too little to show a model's habits. Ask at temperature 1, "
    "with no cache.",
    "too-few": "No difference was found, but there are too few answers to rule one out.",
}


def sentence(result: Verification) -> str:
    distance, shift = result.distance, result.logprob_shift
    if result.verdict == "inconclusive":
        lost = ", ".join(f"{number:,} from {arm}" for arm, number in result.lost.items() if number)
        return "Inconclusive. " + _DOUBTS[result.why_inconclusive or "too-few"].format(lost=lost)
    if result.found_in == "logprobs":
        gap = f" by {shift.estimate:.2f}" if shift else ""
        return f"Altered. Their log probabilities differ{gap}, where {_LOGPROB_SCALE}."
    if distance is None:
        return "Altered. Their answers differ."
    if result.verdict == "same":
        # Rounded up, since it is a limit.
        most = math.ceil(100 * distance.high) / 100 or 0.01
        differ = f"Same model. Their answers differ by at most {most:.2f}, where {_SCALE}."
        if result.logprobs:
            return f"{differ} Their log probabilities agree too."
        return f"{differ} Quantisation cannot be ruled out."
    differ = f"Their answers differ by {distance.estimate:.2f}, where {_SCALE}."
    if result.verdict == "different":
        return f"Different model. {differ}"
    if distance.estimate >= DIFFERENT_FROM:
        return f"Altered. {differ} The suspect may have other settings."
    return (
        f"Altered. {differ} The suspect may have other settings, be a close relative, or use "
        "another model on some calls."
    )


def headline(verified: Verified) -> str:
    worst, nearest = verified.worst, verified.nearest
    if len(nearest) > 1:
        ranked = sorted((each.verdict for each in nearest), key=severity, reverse=True)
        tally = ", ".join(f"{ranked.count(each)} {each}" for each in dict.fromkeys(ranked))
        return f"Of {len(nearest)} suspects: {tally}. For {worst.suspect}: {sentence(worst)}"
    if len(verified.references) > 1:
        return f"Nearest to {worst.reference}. {sentence(worst)}"
    return sentence(worst)


def bill(verified: Verified) -> str:
    """A run's results carry its totals. From files, each has only its own pair's."""
    result = verified.worst
    if not verified.run:
        return f"The verdict took {count(result.calls, 'answer')}"
    return f"{count(result.calls, 'call')}, {money(result.spend or 0)}"


def tells(verified: Verified) -> list[str]:
    found = dict.fromkeys(tell for result in verified.nearest for tell in result.tells)
    return list(map(_tell, found))


def _tell(tell: Tell) -> str:
    return _TELLS[tell.kind].format(arm=tell.arm, size=f"{tell.size:,}")


def notes(verified: Verified) -> list[str]:
    found = []
    if verified.why_short:
        again = "The same command resumes, with a higher --max-spend if need be."
        found.append(f"{verified.why_short} {again}")
    time = verified.plan.stored.get(verified.worst.reference) if verified.plan else None
    if verified.run and time:
        recorded = datetime.fromisoformat(time)
        days = max((datetime.fromisoformat(verified.run.header.time) - recorded).days, 0)
        found.append(f"The stored reference is {count(days, 'day')} old ({recorded:%Y-%m-%d}).")
    return found


def summary(verified: Verified) -> list[Table]:
    """A narrow table: each suspect, or else each reference. None if there is only one pair."""
    if len(verified.nearest) > 1:
        several = len(verified.references) > 1
        header = ["suspect", "nearest to", "verdict", "differs by"]
        rows = [
            [each.suspect, each.reference if several else "", each.verdict, _distance(each)]
            for each in verified.nearest
        ]
        return filled(header, rows)
    rows = [[each.reference, each.verdict, _distance(each)] for each in verified.results]
    return filled(["reference", "verdict", "differs by"], rows if len(rows) > 1 else [])


def _distance(result: Verification) -> str:
    if result.found_in == "logprobs" and result.logprob_shift:
        return f"{result.logprob_shift.estimate:.2f} in log probabilities"
    return f"{result.distance.estimate:.2f}" if result.distance else ""


def overview(verified: Verified) -> list[Table]:
    """All the figures of each pair. None if there is only one pair."""
    several = len(verified.references) > 1
    rows = [
        [
            each.suspect,
            each.reference if several else "",
            each.verdict,
            with_ends(each.distance, ".2f"),
            with_ends(each.logprob_shift, ".2f") or ("not given" if each.verdict == "same" else ""),
            number(each.missed_share, ".0%", " of calls"),
        ]
        for each in verified.results
    ]
    header = ["suspect", "reference", "verdict", "answers differ by", "log probabilities by"]
    return filled([*header, "could miss another model on"], rows if len(rows) > 1 else [])


def differences(
    result: Verification, prompts: Mapping[str, str], answers: bool, brief: bool = False
) -> list[Table]:
    """The questions that differ most, by their `prompts` if given, and with their `answers`.

    A `brief` table has three rows, and fits 80 columns.
    """
    if result.found_in != "answers":
        return []
    question_width, answer_width = (34, 10) if brief else (44, 44)

    def said(answer: str, times: int, asked: int) -> str:
        return f"{_short(answer, answer_width)} ({times} of {asked})" if answers else ""

    rows = [
        [
            _short(prompts.get(each.item, each.item), question_width),
            said(each.reference, each.reference_times, each.asked),
            said(each.suspect, each.suspect_times, each.asked),
        ]
        for each in result.differences
    ]
    if brief:
        return filled(["they differ most on", "reference says", "suspect says"], rows[:3])
    return filled(["they differ most on", result.reference, result.suspect], rows)


def details(result: Verification) -> list[str]:
    sizes = {"distance": result.distance, "log-probability shift": result.logprob_shift}
    return [
        *(f"The {name} is {ends(size, '.3f')}, at 95%." for name, size in sizes.items() if size),
        f"Both answered {count(result.questions, 'question')}. The chance that a model is called "
        "altered or different from itself is at most 1%.",
    ]


def _short(text: str, width: int) -> str:
    line = one_line(text)
    return line if len(line) <= width else line[: width - 1] + "…"
