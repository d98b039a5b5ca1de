"""A comparison from start to verdict: baseline, candidate and baseline again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from nerfwatch.files import content_hash
from nerfwatch.ledger.chain import Record
from nerfwatch.ledger.notes import Deviation, deviations
from nerfwatch.ledger.samples import read_files, samples_of
from nerfwatch.ledger.store import Run
from nerfwatch.providers.arm import Arm
from nerfwatch.questions import Question
from nerfwatch.sampling.buyer import Stop
from nerfwatch.sampling.estimate import Estimate, estimate, measured_lengths
from nerfwatch.sampling.job import Call, Clock, Job, shuffled, utc_now
from nerfwatch.sampling.opening import open_run
from nerfwatch.study.study import Study
from nerfwatch.verdicts.compare import compare
from nerfwatch.verdicts.compare_result import Comparison


@dataclass(frozen=True)
class Gate:
    result: Comparison
    why_short: str
    deviations: list[Deviation]


def estimate_comparison(study: Study, arms: Mapping[str, Arm], now: datetime) -> Estimate:
    job = _job(study, arms, study.questions())
    return estimate(job, _calls(study, job), now)


def run_comparison(
    study: Study, arms: Mapping[str, Arm], questions: Sequence[Question], clock: Clock = utc_now
) -> Gate:
    """Compare the second of `arms` with the first. An unfinished comparison is resumed."""
    table, job = study.config.compare, _job(study, arms, questions)
    baseline, candidate = arms
    settings = table.model_dump(exclude={"max_spend", "seed"})
    settings |= {"baseline": baseline, "candidate": candidate, "planned": len(questions)}
    calls = _calls(study, job)
    plan = {"seed": table.seed, "settings": settings}
    with open_run(study.ledger, "compare", job, plan, clock) as runner:
        runner.announce(calls)
        runner.ask(calls)
        settings = settings | {"capped": runner.stopped is Stop.CAP}
        result = _result(runner.run(), settings)
        stored = {"verdict": result.verdict, "settings": settings, "result": asdict(result)}
        runner.writer.append("verdict", stored)
        if not runner.cut_short:
            runner.writer.seal()
    return Gate(result, runner.why, deviations(study.ledger.runs()))


def compare_files(study: Study, paths: Sequence[Path], baseline: str, candidate: str) -> Gate:
    settings = study.config.compare.model_dump(exclude={"max_spend", "seed"})
    return Gate(compare(read_files(paths), baseline, candidate, **settings), "", [])


def rederive(runs: Sequence[Run], run: Run, stored: Record) -> bool:
    """Whether the run's samples give its stored result."""
    return content_hash(asdict(_result(run, stored["settings"]))) == content_hash(stored["result"])


def _result(run: Run, settings: Record) -> Comparison:
    # The run's total also counts calls that a kill cut off.
    return replace(compare(samples_of([run]), **settings), spend=run.spend)


def _job(study: Study, arms: Mapping[str, Arm], questions: Sequence[Question]) -> Job:
    config, lengths = study.config, measured_lengths(study.ledger.runs(), arms)
    cap = config.compare.max_spend
    return Job(arms, questions, cap, config.limits, study.judge(), lengths=lengths)


def _calls(study: Study, job: Job) -> list[Call]:
    """Question by question, so that drift during the run falls on every arm alike."""
    seed, (baseline, candidate) = study.config.compare.seed, job.arms
    turns = [(baseline, 1), (candidate, 1), (baseline, 2)]
    return [
        Call(arm, question, round=round_, position=position)
        for position, question in enumerate(shuffled(job.questions, seed, key=lambda q: q.id))
        for arm, round_ in shuffled(turns, f"{seed}/{question.id}")
    ]
