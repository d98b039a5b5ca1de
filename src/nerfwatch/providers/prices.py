"""What a model's tokens cost."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.connect import provider_of
from nerfwatch.records import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# What Anthropic and OpenAI charge for input that they write to a cache, against plain input.
_CACHE_WRITE = 1.25


@dataclass(frozen=True)
class Price:
    """USD per million tokens, and per call."""

    input: float
    output: float
    cached: float
    cache_write: float
    call: float = 0.0
    long_from: int | None = None  # Past this many input tokens, `long` prices the whole call.
    long: "Price | None" = None

    def cost(self, usage: Usage) -> float:
        rate = self._rate(usage)
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        millionths = (
            fresh * rate.input
            + usage.cached_tokens * rate.cached
            + usage.cache_write_tokens * rate.cache_write
            + usage.output_tokens * rate.output
        )
        return self.call + millionths / 1e6

    def uncached_cost(self, usage: Usage) -> float:
        return self.cost(Usage(usage.input_tokens, usage.output_tokens))

    def _rate(self, usage: Usage) -> "Price":
        is_long = self.long_from is not None and usage.input_tokens > self.long_from
        return self.long if self.long and is_long else self


def price_of(arm: Arm, now: datetime) -> Price:
    """The arm's own price, or else the list price."""
    if arm.price is not None:
        return Price(*arm.price, cached=arm.price[0], cache_write=arm.price[0] * _CACHE_WRITE)
    provider = provider_of(arm)
    provider.check_name()
    if price := list_price(arm, now):
        return price
    if provider.is_free():
        return Price(0, 0, 0, 0)
    raise NerfwatchError(
        f"No price is known for {arm.model}, and the spend cap needs one. If the name is right, "
        "pass --price IN,OUT in USD per million tokens (0,0 if it is free), or set the model's "
        "price = [IN, OUT] in nerfwatch.toml.",
        Cause.PRICE,
    )


def list_price(arm: Arm, now: datetime) -> Price | None:
    listing = _listing(*provider_of(arm).vendor_and_model())
    if listing is None:
        return None
    # Some vendors charge less at night. A run may outlast the discount, so take the day's peak.
    hourly = [_convert(vars(listing.get_prices(now + timedelta(hours=h)))) for h in range(24)]
    return max(filter(None, hourly), key=lambda price: price.output, default=None)


def context_window(vendor: str, model: str) -> int | None:
    listing = _listing(vendor, model)
    return listing.context_window if listing else None


@cache
def _listing(vendor: str, model: str) -> "ModelInfo | None":
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(), model, provider_id=vendor).model
    except LookupError:
        return None


def _convert(listed: dict[str, Any]) -> Price | None:
    if listed.get("input_mtok") is None or listed.get("output_mtok") is None:
        return None
    names = {"cached": "cache_read_mtok", "cache_write": "cache_write_mtok"}
    rates = {ours: listed.get(theirs) or listed["input_mtok"] for ours, theirs in names.items()}
    rates |= {"input": listed["input_mtok"], "output": listed["output_mtok"]}
    call = float(listed.get("requests_kcount") or 0) / 1000
    # A rate is a number, or a base with tiers for long input.
    base = {name: float(getattr(rate, "base", rate)) for name, rate in rates.items()}
    top, starts = dict(base), []
    for name, rate in rates.items():
        for tier in getattr(rate, "tiers", ()):
            top[name] = max(top[name], float(tier.price))
            starts.append(tier.start)
    long = Price(**top, call=call, long_from=None, long=None) if starts else None
    return Price(**base, call=call, long_from=min(starts, default=None), long=long)
