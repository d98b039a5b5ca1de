"""What a verification asks, and with which settings."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import Field

from nerfwatch.files import content_hash, write_file
from nerfwatch.ledger import Ledger
from nerfwatch.providers import EFFORTS, Arm, provider_of
from nerfwatch.providers.arm import DEFAULT_MAX_TOKENS, Effort
from nerfwatch.questions import Question
from nerfwatch.questions.probes import probe_pool
from nerfwatch.records import Plan
from nerfwatch.sampling import Call, Tariff, utc_now
from nerfwatch.study import Study, updated

PROBES = 60
# Answers to probes are no secret, and under one key any two references can be set side by side.
PROBES_KEY = "probes"
_FEWEST_TOKENS, _MOST_TOKENS = 1_024, 4_096  # Room to think, or for a long reply.
_RESERVE = 0.03  # Dollars a call, so that the default cap has room for many in flight.


class Settings(Plan):
    """What must be alike on both sides, or a difference would be ours."""

    effort: Effort | None = None
    temperature: float | None = None
    max_tokens: int


class VerifyPlan(Plan):
    references: dict[str, list[str]]  # Each with the ids of its questions.
    suspects: list[str]
    stored: dict[str, str] = Field(default_factory=dict)  # When each was recorded.
    probes: bool


def call_of(arm: str, question: Question, turn: int) -> Call:
    return Call(arm, question, repeat=turn + 1, position=turn)


def _folder_secret(ledger: Ledger) -> str:
    path = ledger.private / "verify-seed"
    if not path.exists():
        ledger.prepare()
        write_file(path, secrets.token_hex(16))
    return path.read_text("utf-8").strip()


def key_for(ledger: Ledger, probing: bool) -> str:
    """The key under which the answers of two live models are hashed."""
    return PROBES_KEY if probing else content_hash([_folder_secret(ledger), "key"])


def probes_for(ledger: Ledger, purpose: object) -> list[Question]:
    """Probes that no host can foresee. Their ids differ from those of any other set."""
    seed = content_hash([_folder_secret(ledger), purpose])
    tag = content_hash(seed)[:6]
    return [replace(probe, id=f"{probe.id}-{tag}") for probe in probe_pool(seed, PROBES)]


def own_questions(study: Study, arms: Sequence[Arm]) -> list[Question]:
    """The user's questions, with any answers set aside."""
    return [replace(q, target=None, grader="none") for q in study.ungraded_questions(arms)]


def settings_for(arms: Sequence[Arm], probing: bool) -> Settings:
    """The first arm's own settings. For probes, those that it lacks are the cheapest that vary."""
    first = arms[0]
    if not probing:
        given = first.max_tokens if _limits_tokens(first) else _MOST_TOKENS
        return Settings(effort=first.effort, temperature=first.temperature, max_tokens=given)
    # The least that all can do. A reseller's is unknown, and it is sent the same.
    efforts = filter(None, (provider_of(arm).least_effort() for arm in arms))
    return Settings(
        effort=first.effort or max(efforts, key=EFFORTS.index, default=None),
        # Hosts differ in their default.
        temperature=1 if first.temperature is None else first.temperature,
        max_tokens=first.max_tokens if _limits_tokens(first) else min(map(_room, arms)),
    )


def asked_with(arms: Mapping[str, Arm], settings: Settings) -> dict[str, Arm]:
    """`arms`, with `settings` wherever they have none of their own."""
    return {name: _asked_with(arm, settings) for name, arm in arms.items()}


def _asked_with(arm: Arm, settings: Settings) -> Arm:
    provider = provider_of(arm)
    if provider.is_program:
        return arm
    effort = _nearest(settings.effort, provider.efforts()) if settings.effort else None
    limit = arm.max_tokens if _limits_tokens(arm) else settings.max_tokens
    arm = updated(arm, effort=arm.effort or effort, max_tokens=limit, logprobs=True)
    if arm.temperature is None and provider_of(arm).takes_temperature():
        return updated(arm, temperature=settings.temperature)
    return arm


def _nearest(wanted: Effort, accepted: Sequence[Effort] | None) -> Effort | None:
    """The least accepted effort that is at least `wanted`. If they are unknown, `wanted` itself."""
    if accepted is None:
        return wanted
    return next((each for each in EFFORTS[EFFORTS.index(wanted) :] if each in accepted), None)


def _limits_tokens(arm: Arm) -> bool:
    return arm.max_tokens != DEFAULT_MAX_TOKENS


def _room(arm: Arm) -> int:
    tariff, chat = Tariff.of(arm, utc_now()), [("user", "")]
    tokens = _MOST_TOKENS
    while tokens > _FEWEST_TOKENS:
        limited = replace(tariff, provider=provider_of(updated(arm, max_tokens=tokens)))
        if limited.worst_case(chat).dollars <= _RESERVE:
            break
        tokens //= 2
    return tokens
