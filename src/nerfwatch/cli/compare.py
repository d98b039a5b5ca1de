"""`compare`, `estimate` and `baseline`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import exit_status, show, show_json, show_parts, show_prose, show_table
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.jobs.compare import Compared
    from nerfwatch.sampling import Estimate

app = typer.Typer()
Prompt = Annotated[Path | None, option("That side's prompt template, with {{question}}.", "FILE")]
System = Annotated[Path | None, option("That side's system prompt.", "FILE")]
SideEffort = Annotated[str | None, option("That side's reasoning effort.", "LEVEL")]
Url = Annotated[str | None, option("That side's endpoint.", "URL")]
Sources = Annotated[
    list[str] | None, option("The source files of that side's program. Repeatable.", "GLOB")
]
Names = Annotated[
    list[str],
    typer.Argument(
        metavar="BASELINE CANDIDATE...",
        help="Models, programs, or names from nerfwatch.toml or from result files.",
    ),
]


@dataclass(frozen=True)
class Options:
    questions: o.Questions = None
    grader: o.Grader = None
    columns: o.Columns = None
    judge: o.Judge = None
    max_spend: o.MaxSpend = None
    price: o.Prices = None
    rule: Annotated[
        str | None,
        option("sequential (the default) may stop early or ask again; fixed asks once.", "RULE"),
    ] = None
    max_drop: Annotated[
        float | None, option("The drop in score that a pass must rule out. Default 10.", "POINTS")
    ] = None
    max_rounds: Annotated[
        int | None, option("How often to ask each question while undecided. Default 12.", "N")
    ] = None
    metric: Annotated[
        list[str] | None, option("Judge by this metric, not by all. Repeatable.", "NAME")
    ] = None
    scale: Annotated[str | None, option("The range of the scores in --from files.", "LOW,HIGH")] = (
        None
    )
    max_cost_increase: Annotated[
        float | None, option("Fail a candidate that costs this much more. Default 25.", "PERCENT")
    ] = None
    max_latency_increase: Annotated[
        float | None, option("Fail a candidate that is this much slower.", "PERCENT")
    ] = None
    repeats: Annotated[
        int | None, option("How often to ask each question in a round. Default 1.", "N")
    ] = None
    stored: Annotated[Path | None, option("The file that holds a stored baseline.", "FILE")] = None

    baseline_ref: Annotated[
        str | None, option("Take the baseline from this git commit.", "REF")
    ] = None
    baseline_gate: Annotated[
        bool,
        option(
            "Take the questions, graders and limits from that commit too.", name="--baseline-gate"
        ),
    ] = False
    untrusted: Annotated[bool, typer.Option("--untrusted", hidden=True)] = False  # A fork's code.
    baseline_prompt: Prompt = None
    baseline_system: System = None
    baseline_effort: SideEffort = None
    baseline_url: Url = None
    baseline_source: Sources = None
    candidate_prompt: Prompt = None
    candidate_system: System = None
    candidate_effort: SideEffort = None
    candidate_url: Url = None
    candidate_source: Sources = None
    effort: o.Effort = None
    max_tokens: o.MaxTokens = None
    temperature: o.Temperature = None
    base_url: o.BaseUrl = None

    concurrency: Annotated[
        int | None, option("How many calls to make at once. Default 8.", "N")
    ] = None
    timeout: Annotated[
        float | None, option("The time limit for one call. Default 600.", "SECONDS")
    ] = None
    max_cost: Annotated[float | None, option("Count a reply that costs more as a fail.", "USD")] = (
        None
    )
    max_latency: Annotated[
        float | None, option("Count a reply that takes longer as a fail.", "SECONDS")
    ] = None
    seed: Annotated[int | None, option("The seed for the order of the questions.", "N")] = None
    from_: o.From = None


@dataclass(frozen=True)
class Output:
    markdown: Annotated[Path | None, option("Also write a Markdown summary here.", "FILE")] = None
    junit: Annotated[Path | None, option("Also write JUnit XML here.", "FILE")] = None
    details: o.Details = False
    as_json: o.AsJson = False


# The three commands take the same options, so that one command line serves for all of them.
@app.command()
@o.grouped
def compare(names: Names, options: Options, output: Output) -> None:
    """Ask baseline and candidate the same questions, and give a verdict."""
    from nerfwatch.jobs.compare import compare_as_given

    compared = compare_as_given(names, asdict(options))
    raise typer.Exit(show_compared(compared, output))


@app.command()
@o.grouped
def estimate(names: Names, options: Options, output: Output) -> None:
    """Say what a comparison would cost. Calls no model."""
    from nerfwatch.jobs.compare import at_ref, estimate_comparison, require_candidate
    from nerfwatch.sampling import utc_now

    require_candidate(names)
    with at_ref(names, asdict(options)) as (study, named, _):
        _show_estimate(*estimate_comparison(study, named, utc_now()), output.as_json)


@app.command()
@o.grouped
def baseline(names: Names, options: Options, output: Output) -> None:
    """Record a baseline in the --stored file, for later comparisons to use."""
    from nerfwatch.jobs.compare import at_ref, store_baseline
    from nerfwatch.text import money

    if len(names) > 1 or not options.stored:
        raise NerfwatchError("Name one model and a file: nerfwatch baseline MODEL --stored FILE")
    with at_ref(names, asdict(options)) as (study, named, _):
        run = store_baseline(study, named, options.stored)
    if output.as_json:
        show_json({"stored": str(options.stored), "spend": run.spend})
    else:
        show(
            f"The baseline is stored in {options.stored}, and cost {money(run.spend)}.",
            f"Commit that file, and compare with: --stored {options.stored}",
        )


def show_compared(compared: "Compared", output: Output) -> int:
    from nerfwatch.report.compare.terminal import in_words, write_beside_verdict
    from nerfwatch.report.wording import tone_of

    if output.as_json:
        show_json(compared.as_json())
    else:
        for part, tone in in_words(compared, output.details):
            show_parts(part, tone=tone)
    write_beside_verdict(compared, output.details, markdown=output.markdown, junit=output.junit)
    return exit_status(tone_of(compared.worst.verdict))


def _show_estimate(likely: "Estimate", further: "Estimate", rounds: int, as_json: bool) -> None:
    from nerfwatch.sampling import round_up

    enough, words = round_up(likely.cap(headroom=2, reserves=2).dollars), likely.in_words
    expected = sum([further.expected] * (rounds - 1), likely.expected)
    ceiling = sum([further.ceiling] * (rounds - 1), likely.ceiling)
    calls = likely.calls + (rounds - 1) * further.calls
    if as_json:
        names = ("expected", "ceiling", "low", "high")
        first = {name: asdict(getattr(likely, name)) for name in names}
        first_pass = {"calls": likely.calls, "max_spend": enough, "guessed": likely.guessed}
        every = {
            "rounds": rounds,
            "calls": calls,
            "expected": asdict(expected),
            "ceiling": asdict(ceiling),
        }
        show_json(asdict(likely) | first | first_pass | {"all_rounds": every})
        return
    rows = [
        [
            arm.arm,
            arm.calls,
            f"{arm.output_tokens:,} ({'measured' if arm.measured else 'a guess'})",
            words(arm.expected),
            words(arm.ceiling),
        ]
        for arm in likely.arms
    ]
    show_table(["model", "calls", "output tokens", "expected", "at most"], rows)
    show_prose(
        f"The first round should cost {likely.likely()}. Without retries, it can cost at most "
        f"{words(likely.ceiling)}. --max-spend {enough:.2f} should be enough for it."
    )
    if rounds > 1:
        show_prose(
            f"If that does not decide, more rounds follow while the cap allows. All {rounds} "
            f"would take {calls:,} calls and cost about {words(expected)}."
        )
