"""The `[watch]` table of a study."""

from pydantic import Field

from nerfwatch.providers.arm import Dollars
from nerfwatch.sampling.job import Settings

GENERATED = "generated"


class WatchTable(Settings):
    arm: str
    control: str | None = None
    control_questions: int = Field(default=20, ge=1)
    max_spend: Dollars | None = None  # A day. Unless set, `lock` takes it from the estimate.
    pools: tuple[str, ...] = ()  # Besides the study's own questions.
    pins: dict[str, str] = Field(default_factory=dict)  # For each file of the public pools.
    panel_size: int = Field(default=78, ge=3, le=1000)
    difficulty: int | None = Field(default=None, ge=1, le=12)  # Unless set, a pilot finds it.
