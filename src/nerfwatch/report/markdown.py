"""A page as Markdown, for a pull request, a job summary or a README."""

import html
import re
from collections.abc import Iterable

from nerfwatch.report.page import Ids, Page, Section, Table
from nerfwatch.report.wording import SIMULATED, one_line
from nerfwatch.text import listed

# A comment on GitHub holds 65,536 characters.
MOST_IDS = 100
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]|^[-+=]|:(?=\S)|(?<=www)\.|(?<=^\d)[.)](?= )", re.I)


def markdown(page: Page, charts_in: str | None = None) -> str:
    """With links to the charts' files, if they are in a folder `charts_in`."""
    blocks = [
        f"## nerfwatch: {escaped(page.badge)}",
        *([f"**{SIMULATED}**"] if page.simulated else []),
        escaped(page.sentence),
        *([escaped(page.guess)] if page.guess else []),
        f"{escaped(page.subject)} · {escaped(page.scope)}",
        "### What this cannot see",
        _bullets(page.limits),
        *(block for section in page.sections for block in _section(section, charts_in)),
    ]
    return "\n\n".join(blocks) + "\n"


def short_markdown(page: Page) -> str:
    """The sentence and the plain sections. Those of `method` are folded until a reader asks."""
    blocks, folded = [f"## nerfwatch: {escaped(page.badge)}", escaped(page.sentence)], []
    for section in page.sections:
        if section.method:
            folded += _section(section, None)
        else:
            blocks += [*map(_table, section.tables), *map(escaped, section.sentences)]
    blocks.append(f"{escaped(page.subject)} · {escaped(page.scope)}")
    if folded:
        blocks += ["<details><summary>Details</summary>", *folded, "</details>"]
    return "\n\n".join(blocks) + "\n"


def escaped(text: str) -> str:
    """`text` on one line, with nothing that would be read as markup, a link or a mention."""
    plain = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    # GitHub finds mentions after it has undone escapes. A word joiner is invisible and stays.
    return plain.replace("@", "@&#8288;")


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(sentence)}" for sentence in sentences)


def _section(section: Section, charts_in: str | None) -> list[str]:
    sentences = section.sentences[:1] if section.folded else section.sentences
    blocks = [_bullets(sentences)] if sentences else []
    if not section.folded:
        charts = section.charts if charts_in else []
        blocks += [f"![{escaped(each.title)}]({charts_in}/{each.name}.svg)" for each in charts]
        blocks += map(_table, section.tables)
    blocks += map(_ids, section.ids)
    return [f"### {escaped(section.title)}", *blocks] if blocks else []


def _table(table: Table) -> str:
    header, *rows = (list(map(escaped, row)) for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _ids(group: Ids) -> str:
    ids = listed(list(map(escaped, group.ids)), MOST_IDS)
    return f"**{group.label} ({len(group.ids):,}):** {ids}"
