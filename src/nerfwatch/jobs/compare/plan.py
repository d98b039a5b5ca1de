"""The calls of a comparison, in their seeded order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import PAIRWISE, needs_key
from nerfwatch.jobs.compare.judging import PAIRWISE_JUDGE, WITH_REPEAT
from nerfwatch.jobs.compare.spelling import check_metrics
from nerfwatch.providers import Arm
from nerfwatch.questions import Question, has_key
from nerfwatch.records import Plan
from nerfwatch.sampling import Call, Job, shuffled
from nerfwatch.study import CompareTable, Study
from nerfwatch.verdicts.compare import Terms

_WITHOUT_KEYS = (
    "If the questions have no answers, let a judge pick the better reply with --grader pairwise "
    "--judge MODEL, or check that both are the same model with nerfwatch verify."
)


class Rule(Plan):
    rule: str
    max_drop: float | None
    max_cost_increase: float
    max_rounds: int = 12  # A header leaves these out at these values.
    metrics: tuple[str, ...] = ()
    max_latency_increase: float | None = None


class Stored(Plan):
    id: str
    time: str


class ComparePlan(Plan):
    compared: list[str]  # The baseline, then the candidates.
    planned: int
    rule: Rule
    seed: int
    repeats: int
    stored: Stored | None = None
    pairwise: int | None = None  # That grader's version, if it is the one.

    def terms(self, has_parts: bool, capped: bool = False) -> Terms:
        """A pass before the end could miss a family or a large cluster, if it `has_parts`."""
        return Terms(
            **self.rule.model_dump(),
            candidates=len(self.compared) - 1,
            planned=self.planned,
            capped=capped,
            pairwise=self.pairwise is not None,
            pass_early=self.rule.max_drop is not None and not has_parts,
        )


def rule_of(table: CompareTable) -> Rule:
    return Rule.model_validate(table.model_dump())


def is_pairwise(study: Study) -> bool:
    return (study.config.grader or "").lower() == PAIRWISE


def job_of(study: Study, arms: Mapping[str, Arm]) -> Job:
    if is_pairwise(study):
        return _pairwise_job(study, arms)
    config = study.config
    questions = _keyed_questions(study, arms)
    check_metrics(questions, config.compare.metrics)
    return Job(arms, questions, config.compare.max_spend, config.limits, study.judge())


def _keyed_questions(study: Study, arms: Mapping[str, Arm]) -> list[Question]:
    try:
        questions = study.questions(arms.values())
    except NerfwatchError as error:
        asked = study.ungraded_questions(arms.values())
        has_keys = any(q.target is not None or q.checks for q in asked)
        if has_keys or not needs_key(study.config.grader):
            raise
        # Its own words say which columns there are, in case one of them holds the answers.
        raise NerfwatchError(f"{error} {_WITHOUT_KEYS}") from None
    if keyless := next((q for q in questions if not has_key(q)), None):
        raise NerfwatchError(
            f'Question "{keyless.id}" has a grader that gives no score. Name another with '
            f"--grader. {_WITHOUT_KEYS}"
        )
    return questions


def _pairwise_job(study: Study, arms: Mapping[str, Arm]) -> Job:
    config, judge = study.config, study.judge()
    if judge is None:
        raise NerfwatchError("--grader pairwise needs a model to judge: add --judge MODEL.")
    questions = [
        replace(q, target=None, grader="none", checks=(), threshold=None)
        for q in study.ungraded_questions(arms.values())
    ]
    if config.compare.repeats > 1:
        raise NerfwatchError("--grader pairwise repeats questions in rounds. Remove --repeats.")
    limits = config.limits.max_cost or config.limits.max_latency
    if limits or any(q.max_cost or q.max_latency for q in questions):
        raise NerfwatchError(
            "--grader pairwise cannot fail a single reply for its cost or latency. Remove those "
            "limits, and use --max-cost-increase or --max-latency-increase."
        )
    everyone = {**arms, PAIRWISE_JUDGE: judge.model_copy(update={"prompt": None})}
    return Job(everyone, questions, config.compare.max_spend, config.limits)


def has_parts(questions: Sequence[Question]) -> bool:
    """Whether there are several families, or clusters of unequal size."""
    sizes = {len(unit) for unit in units_of(questions, seed=0)}
    return len(sizes) > 1 or len({question.family or None for question in questions}) > 1


def units_of(questions: Sequence[Question], seed: int) -> list[list[Question]]:
    """Each cluster, or question that is in none, in a random order."""
    units: dict[tuple[bool, str], list[Question]] = {}
    for question in shuffled(questions, seed, key=lambda q: q.id):
        name = (not question.cluster, question.cluster or question.id)
        units.setdefault(name, []).append(question)
    return [units[name] for name in shuffled(units, seed, key=lambda name: name[1])]


def calls_of(study: Study, job: Job, rounds: Mapping[str, int] | None = None) -> list[Call]:
    """Question by question, so that drift during the run falls on every arm alike.

    Unless `rounds` names each arm's round, this is the first pass, where the baseline has two.
    """
    table, is_judged = study.config.compare, PAIRWISE_JUDGE in job.arms
    baseline, *candidates = (name for name in job.arms if name != PAIRWISE_JUDGE)
    asked = [(baseline, 1), *((candidate, 1) for candidate in candidates), (baseline, 2)]
    if rounds is not None:
        asked = list(rounds.items())
    turns = [(*round_, repeat + 1) for round_ in asked for repeat in range(table.repeats)]
    ordered = (question for unit in units_of(job.questions, table.seed) for question in unit)
    return [
        Call(arm, question, round_, repeat, position)
        for position, question in enumerate(ordered)
        for arm, round_, repeat in shuffled(turns, f"{table.seed}/{question.id}")
        if not (is_judged and (arm, round_) == (baseline, 2) and position >= WITH_REPEAT)
    ]
