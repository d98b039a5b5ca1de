"""A page as Markdown, for a pull request, a job summary or a README."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from nerfwatch.report.page import Ids, Page, Section, Table
from nerfwatch.report.wording import SIMULATED, one_line

# A comment on GitHub holds 65,536 characters.
MOST_IDS = 100
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]|^[-+=]|:(?=\S)|(?<=www)\.|(?<=^\d)[.)](?= )", re.I)


def markdown(page: Page) -> str:
    return "\n\n".join([*opening(page), *_sections(page.sections)]) + "\n"


def opening(page: Page) -> list[str]:
    """The verdict and what the study cannot see, as blocks."""
    return [
        f"## nerfwatch: {escaped(page.badge)}",
        *([f"**{SIMULATED}**"] if page.simulated else []),
        escaped(page.sentence),
        f"{escaped(page.subject)} · {escaped(page.scope)}",
        "### What this cannot see",
        bullets(page.limits),
    ]


def escaped(text: str) -> str:
    """`text` on one line, with nothing that would be read as markup, a link or a mention."""
    plain = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    # GitHub finds mentions after it has undone escapes. A word joiner is invisible and stays.
    return plain.replace("@", "@&#8288;")


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(sentence)}" for sentence in sentences)


def _sections(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        sentences = section.sentences[:1] if section.folded else section.sentences
        blocks = [bullets(sentences)] if sentences else []
        blocks += [] if section.folded else map(_table, section.tables)
        if blocks := [*blocks, *map(_ids, section.ids)]:
            yield from (f"### {escaped(section.title)}", *blocks)


def _table(table: Table) -> str:
    header, *rows = (list(map(escaped, row)) for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _ids(group: Ids) -> str:
    more = len(group.ids) - MOST_IDS
    listed = ", ".join(map(escaped, group.ids[:MOST_IDS]))
    return f"**{group.label} ({len(group.ids):,}):** {listed}" + f" and {more:,} more" * (more > 0)
