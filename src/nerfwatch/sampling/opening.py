"""Opening a run: check the arms, then resume the same unfinished run or start a new one."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

from nerfwatch.files import content_hash
from nerfwatch.grading import GRADER_VERSION, instruction
from nerfwatch.ledger.chain import Record
from nerfwatch.ledger.notes import standing
from nerfwatch.ledger.store import Ledger
from nerfwatch.ledger.writer import RunWriter
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.connect import connect
from nerfwatch.providers.provider import Chat, Provider
from nerfwatch.providers.secrets import scrubber
from nerfwatch.questions import questions_hash
from nerfwatch.sampling.budget import Amount, Budget, Tariff
from nerfwatch.sampling.buyer import Buyer
from nerfwatch.sampling.job import Call, Clock, Job
from nerfwatch.sampling.meters import latest_meters
from nerfwatch.sampling.runner import Runner
from nerfwatch.sampling.sampler import Sampler

# Prompts may be private and a URL may hold a key, so these are published only as hashes.
_PRIVATE_SETTINGS = ("prompt", "system", "base_url", "sources")


@contextmanager
def open_run(ledger: Ledger, kind: str, job: Job, plan: Record, clock: Clock) -> Iterator[Runner]:
    """A runner for `job`. `plan` is published in the header, and with the job it names the run.

    The run stays open to be resumed until the caller seals it: `runner.writer.seal()`.
    """
    arms = job.everyone()
    tariffs = {name: Tariff.of(arm, clock()) for name, arm in arms.items()}
    with ExitStack() as stack:
        loop = stack.enter_context(asyncio.Runner())
        providers: dict[str, Provider] = {}
        for name, arm in arms.items():
            providers[name] = loop.run(connect(arm, _chats(job, name)))
            stack.callback(_close, loop, providers[name])
        header = _header(job, plan, providers, tariffs)
        stack.enter_context(ledger.exclusive(header["identity"][:16]))
        writer = stack.enter_context(_writer(ledger, kind, header, clock))
        cap = Amount(job.max_spend, job.limits.plan_tokens)
        budget = Budget(cap, Amount(writer.spend, writer.plan_tokens))
        scrub = scrubber(arms.values())
        buyer = Buyer(providers, tariffs, budget, writer, job.limits.timeout, scrub)
        sampler = Sampler(job, writer, buyer, tariffs, clock, scrub)
        if any(arm.on_subscription for arm in arms.values()):
            sampler.heed(latest_meters(ledger.runs()))
        yield Runner(loop, sampler, buyer, budget)


def _chats(job: Job, arm: str) -> Iterator[Chat]:
    return (job.chat(Call(arm, question)) for question in job.questions if arm in job.arms)


def _close(loop: asyncio.Runner, provider: Provider) -> None:
    loop.run(provider.close())


def _writer(ledger: Ledger, kind: str, header: Record, clock: Clock) -> RunWriter:
    for run in standing(ledger.runs(), kind):
        if not run.sealed and run.header["identity"] == header["identity"]:
            return RunWriter(ledger, run.id)
    return RunWriter.start(ledger, kind, clock(), header)


def public_settings(arm: Arm) -> Record:
    settings = arm.settings()
    if arm.provider == "command":  # A shell may have put a key on its command line.
        settings["model"] = scrubber([arm])(arm.model)
    return settings | {
        name: f"sha256:{content_hash(settings[name])[:16]}"
        for name in _PRIVATE_SETTINGS
        if name in settings
    }


def _header(
    job: Job, plan: Record, providers: Mapping[str, Provider], tariffs: Mapping[str, Tariff]
) -> Record:
    arms: dict[str, Record] = {}
    instructions = sorted({instruction(q.grader or "") for q in job.questions})
    for name, tariff in tariffs.items():
        sent = public_settings(tariff.arm) | dict(providers[name].harness)
        shaping = {key: value for key, value in sent.items() if key != "model"}
        arms[name] = sent | {
            "harness": content_hash([shaping, instructions])[:16],
            "machine": dict(providers[name].machine_context),
            "price": tariff.price and asdict(tariff.price),
        }
    grading = {
        "questions": questions_hash(job.questions),
        "grader_version": GRADER_VERSION,
        "max_cost": job.limits.max_cost,
        "max_latency": job.limits.max_latency,
    }
    sent_by = {name: [arm["model"], arm["harness"]] for name, arm in arms.items()}
    identity = content_hash([plan, sent_by, grading])
    harness = content_hash([sent_by, GRADER_VERSION])[:16]
    hashes = {"identity": identity, "harness": harness}
    return plan | grading | hashes | {"arms": arms, "max_spend": job.max_spend}
