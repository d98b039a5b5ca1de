"""Showing a comparison's verdict."""

from pathlib import Path
from typing import TYPE_CHECKING

from nerfwatch.cli.output import exit_status, show_json, show_prose, show_table

if TYPE_CHECKING:
    from nerfwatch.jobs.compare import Compared


def show_compared(
    compared: "Compared",
    as_json: bool = False,
    markdown: Path | None = None,
    junit: Path | None = None,
    details: bool = False,
) -> int:
    from nerfwatch.report.compare.terminal import in_words, write_beside_verdict
    from nerfwatch.report.wording import tone_of

    if as_json:
        show_json(compared.as_json())
    else:
        for part, tone in in_words(compared, details):
            if isinstance(part, str):
                show_prose(part, tone=tone)
            else:
                show_table(part.header, part.rows)
    write_beside_verdict(compared, details, markdown=markdown, junit=junit)
    return exit_status(tone_of(compared.worst.verdict))
