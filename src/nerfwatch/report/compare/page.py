"""A comparison's report."""

from collections.abc import Sequence
from dataclasses import replace

from nerfwatch.jobs.compare import Compared
from nerfwatch.jobs.transcripts import Transcripts
from nerfwatch.report.chart import Chart
from nerfwatch.report.compare import text
from nerfwatch.report.compare.answer import answer, headline
from nerfwatch.report.compare.charts import drop_chart, power_chart
from nerfwatch.report.compare.figures import figures
from nerfwatch.report.compare.ranking import choice, ranking_table
from nerfwatch.report.compare.short import in_short
from nerfwatch.report.compare.summary import arms_of, arms_table, bill, parts_tables
from nerfwatch.report.explorer import comparison_explorer
from nerfwatch.report.page import Ids, Page, Section, with_content
from nerfwatch.report.public import published, question_label
from nerfwatch.report.wording import tone_of, verdict_words
from nerfwatch.text import count
from nerfwatch.verdicts.compare import Comparison

_FAMILIES_FIRST = 10
_ONLY_THESE = "The comparison sees only these questions, as their grader scores them."


def compare_page(compared: Compared, transcripts: Transcripts | None = None) -> Page:
    """The worst candidate in full, with any others folded. `transcripts` make the page private."""
    page = _page(compared, private=transcripts is not None)
    if transcripts:
        explorer = comparison_explorer(transcripts, compared.results, compared.worst)
        page = replace(page, explorer=explorer)
    return published(page, arms_of(compared))


def summary_page(compared: Compared) -> Page:
    """The terminal's verdict, and then tables and questions in `method` sections."""
    short, worst = in_short(compared, with_bill=False), compared.worst
    others = [result for result in compared.results if result is not worst]
    sections = with_content(
        Section("", tables=[short.table]),
        Section("", short.below),
        Section("Where it changed", tables=parts_tables(worst, _FAMILIES_FIRST), method=True),
        replace(_moved(worst), method=True),
        Section("Passes, cost and latency", tables=[arms_table(worst)], method=True),
        *(
            Section(each.candidate, [answer(each)], ids=_moved(each).ids, method=True)
            for each in others
        ),
    )
    sentence = f"{short.answer} {short.limit}"
    page = replace(_page(compared, private=False), sentence=sentence, sections=sections)
    return published(page, arms_of(compared))


def candidate_pages(compared: Compared) -> list[Page]:
    alone = [replace(compared, results=[result]) for result in compared.results]
    return [published(_page(each, private=False), arms_of(compared)) for each in alone]


def _page(compared: Compared, private: bool) -> Page:
    worst = compared.worst
    baseline, candidate = text.arm_names(worst)
    others = [result for result in compared.results if result is not worst]
    date = compared.run.header.time[:10] if compared.run else ""
    scope = (date, count(worst.questions, "question"), bill(compared))
    all_families = parts_tables(worst)[-1:] if len(worst.families) > _FAMILIES_FIRST else []
    rule = f"The verdict is by the {worst.rule} rule."
    return Page(
        job="compare",
        subject=f"{count(len(compared.results), 'candidate') if others else candidate} "
        f"against {baseline}",
        scope=" · ".join(filter(None, scope)),
        as_of=date,
        badge=verdict_words(worst.verdict),
        tone=tone_of(worst.verdict),
        headline=headline(worst),
        sentence=text.sentence(worst),
        limits=[*text.limits(worst), _ONLY_THESE],
        figures=figures(compared, private),
        sections=with_content(
            _candidates(compared.results),
            Section("Keep in mind", compared.notes),
            Section("Deviations", list(map(str, compared.deviations))),
            Section("Where it changed", tables=parts_tables(worst, _FAMILIES_FIRST)),
            # The private report lists every question itself.
            Section("") if private else _moved(worst),
            Section("All families", tables=all_families, method=True),
            Section("Passes, cost and latency", tables=[arms_table(worst)], method=True),
            Section("Drop, noise and power", charts=_charts(worst), method=True),
            Section("Notes", [*text.remarks(worst), rule], method=True),
            *(_folded(result, private) for result in others),
        ),
        simulated=compared.simulated,
        private=private,
    )


def _candidates(results: Sequence[Comparison]) -> Section:
    if len(results) == 1:
        return Section("")
    return Section("All candidates", [choice(results)], tables=[ranking_table(results)])


def _charts(result: Comparison) -> list[Chart]:
    return [drop_chart(result), power_chart(result)] if result.questions else []


def _moved(result: Comparison) -> Section:
    flipped = {*result.lost_ids, *result.won_ids}
    groups = {
        "Broke": result.broken,
        "Flaky": result.flaky,
        "Lost": result.lost_ids,
        "Got worse": [item for item in result.worse_ids if item not in flipped],
        "Won": result.won_ids,
        "Got better": [item for item in result.better_ids if item not in flipped],
    }
    ids = [
        Ids(way, [question_label(item) for item in items]) for way, items in groups.items() if items
    ]
    unmoved = ["No question's score changed."] if result.questions and not ids else []
    return Section("Questions that changed", unmoved, ids=ids)


def _folded(result: Comparison, private: bool) -> Section:
    return Section(
        f"{result.candidate}: {verdict_words(result.verdict)}",
        [text.sentence(result), *text.notes(result)],
        _charts(result),
        [arms_table(result), *parts_tables(result)],
        [] if private else _moved(result).ids,
        folded=True,
        method=True,
    )
