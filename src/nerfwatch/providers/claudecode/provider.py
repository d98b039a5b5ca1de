"""How Claude Code is paid for and pinned, and what a subscription's meters say."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice, pairwise

from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.providers.claudecode.access import KEY, TOKEN
from nerfwatch.providers.claudecode.model import EFFORTS, ClaudeCode, pin
from nerfwatch.providers.provider import Chat, Connection, Provider, endpoint_hash
from nerfwatch.records import Limits, Meter, Sample, Usage

_ENDPOINT = "ANTHROPIC_BASE_URL"
_TAKES_NO_EFFORT = re.compile(r"haiku(?!-[5-9])|claude-3|sonnet-4-[052]|opus-4-[012]")
_RUNS_TO_LEARN_FROM = 30
# Meters move in whole points, so a smaller rise says little.
_FEWEST_POINTS = 2
_SAME_WINDOW_SECONDS = 3600


class ClaudeCodeProvider(Provider):
    own_settings = ("cli_version", "route")
    added_tokens = 2500
    default_effort = "high"

    def __init__(self, arm: Arm) -> None:
        super().__init__(arm)
        self.route = arm.route or "subscription"
        self.on_subscription = self.route == "subscription"

    async def connect(self, chats: Iterable[Chat]) -> Connection:
        cli = ClaudeCode(self.arm)
        for chat in chats:
            cli.check_chat(chat)
        return cli

    def vendor_and_model(self) -> tuple[str, str]:
        return "anthropic", self.arm.model_id

    def key_variable(self) -> str | None:
        return self.arm.api_key_env or (TOKEN if self.on_subscription else KEY)

    def variables(self) -> list[str]:
        return [*super().variables(), _ENDPOINT]

    def conditions(self) -> dict[str, str]:
        url = self.arm.base_url or os.environ.get(_ENDPOINT) or "https://api.anthropic.com"
        return {"endpoint": endpoint_hash(url)}

    def efforts(self) -> tuple[Effort, ...]:
        return () if _TAKES_NO_EFFORT.search(self.arm.model_id) else EFFORTS

    def most_tokens(self, chat: Chat) -> Usage:
        most = super().most_tokens(chat)
        if not self.on_subscription:
            return most
        # The CLI is ended as it starts an extra turn, but that request may already have left.
        return Usage(2 * most.input_tokens + most.output_tokens, 2 * most.output_tokens)

    def pinned(self) -> Arm:
        return pin(self.arm)

    def pin_in_words(self) -> str:
        version = self.arm.cli_version
        return f"{self.arm.model} must keep to Claude Code {version}, with route = {self.route}."

    def held_back(self, meters: Mapping[str, Meter], limits: Limits, now: datetime) -> str | None:
        for key, name, limit in (
            ("seven_day", "weekly", limits.weekly_meter),
            ("five_hour", "five-hour", limits.five_hour_meter),
        ):
            meter = meters.get(key) if self.on_subscription else None
            if meter and meter.used > limit and meter.resets_at > now.timestamp():
                resets = datetime.fromtimestamp(meter.resets_at, UTC)
                return (
                    f"The run stopped, because the plan's {name} meter is at {meter.used:g}% "
                    f"and the limit is {limit:g}%. It resets on {resets:%Y-%m-%d %H:%M} UTC."
                )
        return None

    def tokens_per_point(self, metered: Iterable[Sequence[Sample]]) -> float | None:
        """Other use of the plan during a run counts against us, so this errs towards too few."""
        tokens = points = 0.0
        for samples in islice(metered, _RUNS_TO_LEARN_FROM):
            readings = [((each.meters or {}).get("seven_day"), each) for each in samples]
            weekly = [(meter, sample) for meter, sample in readings if meter]
            for (before, _), (after, sample) in pairwise(weekly):
                if abs(after.resets_at - before.resets_at) < _SAME_WINDOW_SECONDS:
                    points += after.used - before.used
                    tokens += sample.output_tokens or 0
        return tokens / points if points >= _FEWEST_POINTS else None
