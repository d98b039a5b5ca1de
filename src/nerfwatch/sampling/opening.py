"""Opening a run: check the arms, then resume the same unfinished run or start a new one."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict

from nerfwatch.files import content_hash
from nerfwatch.grading import OwnGraders, instruction, is_own, version_of
from nerfwatch.ledger import Ledger, Run, RunWriter, watch_runs
from nerfwatch.providers import Arm, Chat, Connection, connect, provider_of, scrubber
from nerfwatch.questions import graders_of, questions_hash, render
from nerfwatch.records import Plan, Record
from nerfwatch.sampling.brake import Brake
from nerfwatch.sampling.budget import Amount, Budget, Tariff, latest_meters
from nerfwatch.sampling.buyer import Buyer
from nerfwatch.sampling.checking import check_graders
from nerfwatch.sampling.job import Call, Clock, Job
from nerfwatch.sampling.resuming import grades_stand, take_over, unfinished
from nerfwatch.sampling.runner import Runner
from nerfwatch.sampling.sampler import Sampler
from nerfwatch.sampling.scoring import FirstReleaseMarker, Marker

# Prompts may be private, and a URL or an extra may hold a key, so these are published as hashes.
_PRIVATE_SETTINGS = (
    "prompt",
    "system",
    "base_url",
    "sources",
    "extra_body",
    "extra_headers",
    "response_format",
)


@contextmanager
def open_run(ledger: Ledger, kind: str, job: Job, plan: Plan, clock: Clock) -> Iterator[Runner]:
    """A runner for `job`. `plan` is published in the header, and with the job it names the run.

    The run stays open to be resumed until the caller seals it: `runner.writer.seal()`.
    """
    arms, brake = job.everyone(), Brake(job.interrupted)
    tariffs = {name: Tariff.of(arm, clock()) for name, arm in arms.items()}
    scrub = scrubber(arms.values())
    with ExitStack() as stack:
        own = stack.enter_context(closing(OwnGraders()))
        check_graders(job.questions, job.arms.values(), own)
        loop = stack.enter_context(asyncio.Runner())
        connections: dict[str, Connection] = {}
        for name, arm in arms.items():
            connections[name] = loop.run(connect(arm, _chats(job, name)))
            stack.callback(_close, loop, connections[name])
        records = {name: _record(job, tariffs[name], connections[name]) for name in arms}
        header = _header(job, plan, records)
        stack.enter_context(ledger.exclusive(header["identity"][:16]))
        runs = ledger.runs()
        begun = unfinished(runs, kind, job, plan, header, clock())
        if begun and grades_stand(begun, runs, header):
            marker = _marker(job, header, [begun], runs)
            writer = RunWriter(ledger, begun.id)
        else:
            marker = _marker(job, header, watch_runs(runs), runs)
            header["answer_key"] = marker.name
            if begun:
                writer = take_over(ledger, begun, clock(), header)
            else:
                writer = RunWriter.start(ledger, kind, clock(), header)
        stack.enter_context(writer)
        cap = Amount(job.max_spend, job.limits.plan_tokens)
        budget = Budget(cap, Amount(writer.spend, writer.plan_tokens))
        buyer = Buyer(connections, tariffs, budget, brake, writer, job.limits.timeout, scrub)
        sampler = Sampler(job, writer, buyer, brake, marker, own, tariffs, clock, scrub)
        for name, tariff in tariffs.items():
            if tariff.provider.on_subscription:
                sampler.heed(name, latest_meters(runs))
        yield Runner(loop, sampler, brake, budget)


def _chats(job: Job, name: str) -> Iterator[Chat]:
    calls = (Call(arm, question) for arm in job.arms for question in job.questions)
    return (job.chat(call) for call in calls if job.asked_as(call) == name)


def _close(loop: asyncio.Runner, connection: Connection) -> None:
    loop.run(connection.close())


def _marker(job: Job, header: Record, beside: Sequence[Run], runs: Sequence[Run]) -> Marker:
    """One whose hashes compare with those of the runs `beside` the new samples."""
    if job.answer_key:
        return Marker(job.answer_key)
    alike = (run.header for run in beside if run.header.questions == header["questions"])
    if any(earlier.answer_key is None for earlier in alike):
        return FirstReleaseMarker(job.questions, runs)
    return Marker.of(job.questions)


def public_settings(arm: Arm) -> Record:
    settings = arm.settings()
    if provider_of(arm).is_program:  # A shell may have put a key on its command line.
        settings["model"] = scrubber([arm])(arm.model)
    for name in settings.keys() & _PRIVATE_SETTINGS:
        settings[name] = f"sha256:{content_hash(settings[name])[:16]}"
    return settings


def _record(job: Job, tariff: Tariff, connection: Connection) -> Record:
    instructions = sorted({instruction(q.grader) for q in job.questions})
    sent = public_settings(tariff.provider.arm) | dict(connection.harness)
    shaping = {key: value for key, value in sent.items() if key != "model"}
    return sent | {
        "harness": content_hash([shaping, instructions])[:16],
        "conditions": tariff.provider.conditions(),
        "machine": dict(connection.machine_context),
        "price": asdict(tariff.price) if tariff.price else None,
    }


def _header(job: Job, plan: Plan, arms: Mapping[str, Record]) -> Record:
    grading = {
        "questions": questions_hash(job.questions),
        "grader_version": version_of(graders_of(job.questions)),
        "max_cost": job.limits.max_cost,
        "max_latency": job.limits.max_latency,
    }
    sent_by = {name: [arm["model"], arm["harness"]] for name, arm in arms.items()}
    planned = plan.model_dump(mode="json", exclude_defaults=True)
    identity = content_hash([planned, sent_by, grading])
    harness = content_hash([sent_by, grading["grader_version"]])[:16]
    hashes = {"identity": identity, "harness": harness}
    if any(map(is_own, graders_of(job.questions))):
        # So that mending a grader that crashed does not buy its replies again.
        asked = [[q.id, [vars(turn) for turn in render(q)]] for q in job.questions]
        hashes["asked"] = content_hash(asked)
    return planned | grading | hashes | {"arms": arms, "max_spend": job.max_spend}
