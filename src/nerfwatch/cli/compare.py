"""`compare`, `estimate` and `power`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import exit_status, show, show_json, show_table
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.gate.comparison import Gate
    from nerfwatch.sampling.estimate import Estimate

app = typer.Typer()
PromptFile = Annotated[Path | None, option("A prompt template, with {{question}}.", "FILE")]


def compare(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(help="A model, or an arm of the study or files.")],
    candidate: Annotated[str, typer.Argument(help="The same, for what may replace it.")],
    questions: o.Questions = None,
    grader: o.Grader = None,
    columns: o.Columns = None,
    judge: o.Judge = None,
    max_spend: o.MaxSpend = None,
    prices: o.Prices = None,
    rule: Annotated[str | None, option("fixed.", "RULE")] = None,
    max_drop: Annotated[float | None, option("The drop that a pass rules out.", "POINTS")] = None,
    max_cost_increase: Annotated[float | None, option("The rise that fails.", "PERCENT")] = None,
    baseline_prompt: PromptFile = None,
    candidate_prompt: PromptFile = None,
    max_tokens: o.MaxTokens = None,
    temperature: o.Temperature = None,
    base_url: o.BaseUrl = None,
    concurrency: Annotated[int | None, option("Calls in flight. Default 8.", "N")] = None,
    timeout: Annotated[float | None, option("For one call. Default 600.", "SECONDS")] = None,
    max_cost: Annotated[float | None, option("A dearer sample fails.", "USD")] = None,
    max_latency: Annotated[float | None, option("A slower sample fails.", "SECONDS")] = None,
    seed: Annotated[int | None, option("For the order of the questions.", "N")] = None,
    sources: o.From = None,
    as_json: o.AsJson = False,
) -> None:
    from nerfwatch.sampling.job import utc_now
    from nerfwatch.study.config import updated
    from nerfwatch.study.study import read_prompt

    fallback, own_prices = o.split_prices(prices, 2)
    study = o.open_study(
        price=fallback,
        questions=questions and str(questions),
        grader=grader,
        columns=columns,
        judge=judge,
        limits={
            "concurrency": concurrency,
            "timeout": timeout,
            "max_cost": max_cost,
            "max_latency": max_latency,
        },
        compare={
            "max_spend": max_spend,
            "rule": rule,
            "max_drop": max_drop,
            "max_cost_increase": max_cost_increase,
            "seed": seed,
        },
    )
    if sources:
        from nerfwatch.gate.comparison import compare_files

        raise typer.Exit(show_gate(compare_files(study, sources, baseline, candidate), as_json))

    shared = {"max_tokens": max_tokens, "temperature": temperature, "base_url": base_url}
    prompts = [file and read_prompt(file) for file in (baseline_prompt, candidate_prompt)]
    arms = [
        updated(study.arm(name), prompt=prompt, price=price, **shared)
        for name, prompt, price in zip((baseline, candidate), prompts, own_prices, strict=True)
    ]
    names = ("baseline", "candidate") if baseline == candidate else (baseline, candidate)
    named = dict(zip(names, arms, strict=True))

    from nerfwatch.gate.comparison import estimate_comparison, run_comparison

    if context.info_name == "estimate":
        _show_estimate(estimate_comparison(study, named, utc_now()), as_json)
    else:
        raise typer.Exit(show_gate(run_comparison(study, named, study.questions()), as_json))


app.command(help="Ask baseline, candidate and baseline again, and give a verdict.")(compare)
app.command("estimate", help="Say what that comparison would cost. Calls no model.")(compare)


def show_gate(gate: "Gate", as_json: bool) -> int:
    from nerfwatch.report.compare_text import notes, sentence
    from nerfwatch.sampling.estimate import money

    result = gate.result
    if as_json:
        disclosed = {"deviations": [asdict(deviation) for deviation in gate.deviations]}
        show_json(asdict(result) | disclosed | {"stopped": gate.why_short or None})
        return exit_status(result.verdict)
    show(sentence(result), *notes(result))
    if gate.why_short:
        show(f"{gate.why_short} The same command resumes, with a higher --max-spend if need be.")
    show(*(f"On record, {deviation}" for deviation in gate.deviations))
    show(f"{result.calls} calls" + ("." if result.spend is None else f", {money(result.spend)}."))
    return exit_status(result.verdict)


def _show_estimate(likely: "Estimate", as_json: bool) -> None:
    from nerfwatch.sampling.estimate import money, round_up

    enough = round_up(likely.cap(headroom=2, reserves=2).dollars)
    if as_json:
        totals = {"expected": asdict(likely.expected), "ceiling": asdict(likely.ceiling)}
        show_json(asdict(likely) | totals | {"calls": likely.calls, "max_spend": enough})
        return
    show_table(
        ["arm", "calls", "output tokens", "expected", "ceiling"],
        (
            [
                arm.arm,
                arm.calls,
                f"{arm.output_tokens:,} ({'measured' if arm.measured else 'a guess'})",
                money(arm.expected.dollars),
                money(arm.ceiling.dollars),
            ]
            for arm in likely.arms
        ),
    )
    show(
        f"Expect about {money(likely.expected.dollars)}. With every reply at its limit, "
        f"the ceiling is {money(likely.ceiling.dollars)}. --max-spend {enough:.2f} leaves room."
    )


@app.command()
def power(
    n: Annotated[int | None, option("How many questions.", "N")] = None,
    discordant: Annotated[float, option("The share on which two arms disagree.", "SHARE")] = 0.2,
    as_json: o.AsJson = False,
) -> None:
    """Say how small a drop a comparison can see."""
    from nerfwatch.stats.power import power

    if n is None:
        raise NerfwatchError("Say how many questions with --n N.")
    result = power(n, discordant)
    if as_json:
        show_json(asdict(result))
        return
    show(
        f"With {n} questions and {discordant:.0%} of answers disagreeing, a drop of "
        f"{result.mde:.2f} points is caught 80% of the time."
    )
    show_table(
        ["drop (points)", "caught", "questions to catch it 80% of the time"],
        ([f"{p.drop:g}", f"{p.chance:.0%}", p.questions_needed] for p in result.curve),
    )
