"""`verify`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import exit_status, show, show_json, show_parts, show_prose
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.jobs.verify import Verified

app = typer.Typer()
Names = Annotated[
    list[str],
    typer.Argument(
        metavar="REFERENCE SUSPECT...", help="Models, or names from nerfwatch.toml or --from."
    ),
]
Prompts = Annotated[Path | None, option("Your own prompts, in place of built-in ones.", "FILE")]
Stored = Annotated[
    list[Path] | None,
    option("A stored reference. If it is missing, the one model named is recorded there.", "FILE"),
]


@dataclass(frozen=True)
class Asking:
    questions: Prompts = None
    columns: o.Columns = None
    max_spend: Annotated[float | None, option("The hard cap on spend. Default 1.", "USD")] = None
    price: o.Prices = None
    reference_url: o.BaseUrl = None
    suspect_url: o.BaseUrl = None
    effort: Annotated[str | None, option("Default: the least that all accept.", "LEVEL")] = None
    max_tokens: Annotated[int | None, option("Default 1024 to 4096, by price.", "N")] = None
    temperature: Annotated[float | None, option("Default 1, unless --questions.", "T")] = None
    concurrency: Annotated[int | None, option("Calls in flight. Default 8.", "N")] = None
    timeout: Annotated[float | None, option("For one call. Default 600.", "SECONDS")] = None


@dataclass(frozen=True)
class Output:
    details: o.Details = False
    markdown: Annotated[Path | None, option("Also write a summary here.", "FILE")] = None
    as_json: o.AsJson = False


@app.command()
@o.grouped
def verify(
    names: Names, asking: Asking, output: Output, stored: Stored = None, sources: o.From = None
) -> None:
    """Say whether each suspect is the same model as the reference. Needs no questions."""
    from nerfwatch.jobs.verify import run_verification, study_and_arms, verified_of_files

    stored = list(dict.fromkeys(stored or []))
    missing = [path for path in stored if not path.exists()]
    if sources and (stored or asking.questions):
        raise NerfwatchError("--from calls no model. Leave out --stored and --questions.")
    if missing and (len(names) > 1 or len(stored) > 1):
        raise NerfwatchError(
            f"{missing[0]} does not exist. Record it first, with one model: "
            f"nerfwatch verify MODEL --stored {missing[0]}"
        )
    if missing:
        _record(names, asking, missing[0], output.as_json)
        return
    if not stored and len(names) < 2:
        raise NerfwatchError("Name a reference and at least one suspect, or give --stored FILE.")
    if sources:
        verified = verified_of_files(sources, names)
    else:
        verified = run_verification(*study_and_arms(names, asdict(asking), not stored), stored)
    raise typer.Exit(show_verified(verified, output))


def _record(names: list[str], asking: Asking, path: Path, as_json: bool) -> None:
    from nerfwatch.jobs.verify import record_reference, study_and_arms
    from nerfwatch.text import count, money

    study, arms, cap = study_and_arms(names, asdict(asking), has_reference=True)
    run = record_reference(study, arms, path, cap)
    calls = len(run.samples())
    if as_json:
        show_json({"stored": str(path), "calls": calls, "spend": run.spend})
        return
    own = f" --questions {asking.questions}" if asking.questions else ""
    show(
        f"Recorded {next(iter(arms))} as a reference. Nothing has been checked yet. "
        f"{count(calls, 'call')}, {money(run.spend)}.",
        f"Next: nerfwatch verify SUSPECT --stored {path}{own}",
    )


def show_verified(verified: "Verified", output: Output) -> int:
    from nerfwatch.report.verify.terminal import below_headline, write_markdown
    from nerfwatch.report.verify.text import bill, headline
    from nerfwatch.report.wording import tone_of

    tone = tone_of(verified.worst.verdict)
    if output.as_json:
        show_json(verified.as_json())
    else:
        show_prose(f"{headline(verified)} {bill(verified)}.", tone=tone)
        show_parts(*below_headline(verified, output.details))
    if output.markdown:
        write_markdown(verified, output.markdown)
    return exit_status(tone)
