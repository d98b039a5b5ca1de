"""A verification as a terminal shows it."""

from pathlib import Path

from nerfwatch.jobs.verify import Verified
from nerfwatch.report.beside import write_beside
from nerfwatch.report.markdown import markdown
from nerfwatch.report.page import Table
from nerfwatch.report.verify import text
from nerfwatch.report.verify.page import verify_page
from nerfwatch.report.wording import SIMULATED
from nerfwatch.text import count
from nerfwatch.verdicts.verify import NO_LOGPROBS


def below_headline(verified: Verified, details: bool) -> list[str | Table]:
    """At most one table and a few lines, unless `details` are wanted."""
    worst, tells, notes = verified.worst, text.tells(verified), text.notes(verified)
    answers = verified.plan.probes if verified.plan else True
    differences = text.differences(worst, verified.prompts, answers, brief=not details)
    if details:
        tables = [*text.overview(verified), *differences]
        lines = [*tells, *worst.unchecked, *notes, *text.details(worst)]
    else:
        tables = text.summary(verified) or differences
        shown = tells[:1] if tables else tells[:3]
        lines = [*shown, *_unchecked(verified), *notes]
        if hidden := len(tells) - len(shown):
            lines.append(f"Next: add --details to see {count(hidden, 'more sign')} like these.")
        elif verified.run and worst.verdict in ("altered", "different"):
            lines.append("Next: nerfwatch report")
    parts: list[str | Table] = [SIMULATED] if worst.simulated else []
    return [*parts, *tables, *lines]


def _unchecked(verified: Verified) -> list[str]:
    """What a `same` could have missed, where the headline has not said so."""
    same = [each for each in verified.nearest if each.verdict == "same"]
    if not same:
        return []
    if len(verified.nearest) == 1:
        return [" ".join(line for line in same[0].unchecked if line != NO_LOGPROBS)]
    missed = f"another model on up to {max(each.missed_share or 0 for each in same):.0%} of calls"
    if not all(each.logprobs for each in same):
        missed = f"quantisation, or {missed}"
    return [f'A "same" could miss {missed}.']


def write_markdown(verified: Verified, path: Path) -> None:
    write_beside(path, lambda: markdown(verify_page(verified)))
