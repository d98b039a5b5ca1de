"""A comparison as a terminal shows it, and the files that CI takes beside it."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from nerfwatch.jobs.compare import Compared
from nerfwatch.report.beside import write_beside
from nerfwatch.report.compare.ranking import choice, ranking_table
from nerfwatch.report.compare.short import Short, in_short
from nerfwatch.report.compare.summary import arms_table, bill, parts_tables
from nerfwatch.report.compare.text import notes, sentence
from nerfwatch.report.page import Table
from nerfwatch.report.wording import MOST_LINES, SIMULATED, Tone, height, tone_of
from nerfwatch.text import aligned, printable

Line = tuple[str | Table, Tone | None]  # With a tone if it is a verdict.
_FAMILIES_SHOWN = 5


def in_words(compared: Compared, details: bool = False) -> list[Line]:
    return list(_in_full(compared)) if details else _fitted(in_short(compared))


def as_text(compared: Compared, details: bool = False) -> str:
    return "\n".join(_printed(in_words(compared, details)))


def _printed(parts: Iterable[Line]) -> Iterator[str]:
    for part, _ in parts:
        yield from (
            [printable(part)] if isinstance(part, str) else aligned([part.header, *part.rows])
        )


def _fitted(short: Short) -> list[Line]:
    """The roomiest layout that fits a terminal of the usual width. No sentence is left out."""
    for layout in _layouts(short):
        if height(_printed(layout)) <= MOST_LINES:
            break
    return layout


def _layouts(short: Short) -> Iterator[list[Line]]:
    def layout(*below: str | Table) -> list[Line]:
        rest = [short.limit, *below] if short.limit else below
        return [(short.answer, short.tone), *((part, None) for part in rest)]

    table, paragraph = short.table, ". ".join(line.removesuffix(".") for line in short.below)
    yield layout("", table, "", *short.below)
    yield layout(table, *short.below)
    yield layout(table, paragraph)
    for rows in range(min(len(table.rows) - 2, MOST_LINES), 1, -1):
        rest = [f"and {len(table.rows) - rows} more", *[""] * (len(table.header) - 1)]
        yield layout(Table(table.header, [*table.rows[:rows], rest]), paragraph)


def _in_full(compared: Compared) -> Iterator[Line]:
    """The worst verdict comes first."""
    for result in sorted(compared.results, key=lambda result: result is not compared.worst):
        yield sentence(result), tone_of(result.verdict)
        parts: list[str | Table] = [SIMULATED] if compared.simulated else []
        for table in (*parts_tables(result, _FAMILIES_SHOWN), arms_table(result)):
            parts += ["", table]
        parts += ["", *notes(result)]
        if len(result.families) > _FAMILIES_SHOWN:
            parts.append(f"The report and --json have all {len(result.families)} families.")
        if len(compared.results) > 1:
            parts.append("")
        yield from ((part, None) for part in parts)
    if len(compared.results) > 1:
        ranking = (choice(compared.results), ranking_table(compared.results), "")
        yield from ((part, None) for part in ranking)
    on_record = [f"On record, {deviation}" for deviation in compared.deviations]
    diagnosing = compared.worst.diagnosis_calls
    share = f" {diagnosing:,} of those calls were to see what broke." if diagnosing else ""
    yield from ((line, None) for line in (*compared.notes, *on_record, f"{bill(compared)}.{share}"))


def write_beside_verdict(compared: Compared, details: bool, **paths: str | Path | None) -> None:
    """Write the `markdown` and `junit` files."""
    for form, path in paths.items():
        if path:
            write_beside(path, partial(_rendered, compared, form, details))


def _rendered(compared: Compared, form: str, details: bool) -> str:
    from nerfwatch.report.compare.junit import junit
    from nerfwatch.report.compare.page import compare_page, summary_page
    from nerfwatch.report.markdown import markdown, short_markdown

    if form == "junit":
        return junit(compared)
    return markdown(compare_page(compared)) if details else short_markdown(summary_page(compared))
