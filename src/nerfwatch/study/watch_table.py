"""The `[watch]` table of a study."""

from pydantic import Field

from nerfwatch.providers.arm import Dollars
from nerfwatch.sampling.job import Table


class WatchTable(Table):
    arm: str
    control: str | None = None
    control_questions: int = Field(default=20, ge=1)
    max_spend: Dollars | None = None  # A day. Unless set, `lock` takes it from the estimate.
