"""A verification's report."""

from nerfwatch.jobs.verify import Verified
from nerfwatch.report.page import Figure, Page, Section, with_content
from nerfwatch.report.public import published
from nerfwatch.report.verify import text
from nerfwatch.report.wording import ends, tone_of
from nerfwatch.text import count
from nerfwatch.verdicts.verify import Verification

_ALWAYS_UNSEEN = "A host could use another model for other questions, or at another time."


def verify_page(verified: Verified, private: bool = False) -> Page:
    """A `private` page has the probes' prompts, and the answers of a result file."""
    worst, nearest, references = verified.worst, verified.nearest, verified.references
    date = verified.run.header.time[:10] if verified.run else ""
    suspects = count(len(nearest), "suspect") if len(nearest) > 1 else worst.suspect
    against = count(len(references), "reference") if len(references) > 1 else worst.reference
    # A host that could read a stored reference's probes could recognise them.
    prompts = verified.prompts if private else {}
    answers = verified.plan.probes if verified.plan else private
    tables = [table for each in nearest for table in text.differences(each, prompts, answers)]
    scope = (date, count(worst.questions, "question"), text.bill(verified))
    page = Page(
        job="verify",
        subject=f"{suspects} against {against}",
        scope=" · ".join(filter(None, scope)),
        as_of=date,
        badge=worst.verdict,
        tone=tone_of(worst.verdict),
        sentence=text.headline(verified),
        limits=[*_unchecked(nearest), _ALWAYS_UNSEEN],
        figures=_figures(worst),
        sections=with_content(
            Section("All results", tables=text.overview(verified)),
            Section("Where the answers differ most", tables=tables),
            Section("Other signs", text.tells(verified)),
            Section("Notes", [*text.notes(verified), *text.details(worst)]),
        ),
        simulated=worst.simulated,
        private=private,
    )
    return published(page, [*references, *(each.suspect for each in nearest)])


def _unchecked(results: list[Verification]) -> list[str]:
    return [
        f"{result.suspect}: {sentence}" if len(results) > 1 else sentence
        for result in results
        for sentence in result.unchecked
    ]


def _figures(result: Verification) -> list[Figure]:
    sizes = {"Answers differ by": result.distance, "Log probabilities by": result.logprob_shift}
    figures = [
        Figure(label, f"{size.estimate:.2f}", ends(size, ".2f"))
        for label, size in sizes.items()
        if size
    ]
    if result.missed_share is not None:
        share = f"{result.missed_share:.0%}"
        figures.append(Figure("Could have missed", share, "of calls, served by another model"))
    return figures
