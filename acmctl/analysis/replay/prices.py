"""What tokens cost, with the provider's prompt cache."""

import re
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from msgspec.structs import replace

from acmctl.base.times import now
from acmctl.base.yamlfile import Section, read_yaml

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Amount = Annotated[float, Meta(ge=0)]

HOUR = 3600
_PREFIX_OR_DATE = re.compile(
    r"^.*/|^.*\.(?=claude)|[-@]\d{4}-?\d\d-?\d\d.*|\[1m\]$"
)  # a gateway's prefix, a release date


class Price(Section, frozen=True):
    """What one model charges for input, output and its prompt cache."""

    write: Amount
    read: Amount
    """These two and `write_1h` are multiples of the input price."""
    input: Amount | None = None
    """US dollars for a million tokens, as is `output`."""
    smallest: Annotated[int, Meta(ge=0)] = 1024
    """A shorter prefix is not cached."""
    output: Amount | None = None
    write_1h: Amount | None = None
    lifetime: Amount | None = None
    """Seconds for which an unused cache lasts. `Prices` fills it in."""

    def for_an_hour(self) -> "Price":
        """Return the price for a client that asks for the one-hour cache."""
        return replace(self, write=self.write if self.write_1h is None else self.write_1h, lifetime=HOUR)

    def expires_between(self, start: datetime | None, end: datetime | None) -> bool:
        """Return True if a cache that was last used at `start` is gone at `end`, and False if a time is unknown."""
        return bool(start and end and self.lifetime is not None and (end - start).total_seconds() > self.lifetime)


class PriceFile(Section, frozen=True):
    """A user's file of prices, by model name or glob pattern."""

    models: dict[str, Price]
    date: str = ""


class Prices:
    """Looks up a model's price, first in the user's price file and then in the list that genai-prices ships."""

    def __init__(self, file: Path | None = None) -> None:
        self._own = read_yaml(file).convert(PriceFile).models if file else {}

    def of(self, model: str | None, tokens: int = 0, time: datetime | None = None) -> Price:
        """Return the price of a prompt with that many tokens, at `time` or now.

        An unknown model has no dollar price.
        """
        model = (model or "").lower()
        names = [_normal_name(name) for name in (model, _PREFIX_OR_DATE.sub("", model))]
        own = (
            self._own[pattern]
            for pattern in sorted(self._own, key=len, reverse=True)
            if any(name == _normal_name(pattern) or fnmatchcase(name, _normal_name(pattern)) for name in names)
        )
        openai = names[1].startswith("gpt-")
        usual = Price(write=1, read=0.1) if openai else Price(write=1.25, read=0.1, write_1h=2)
        price = next(own, None) or _list_price(model, tokens, time or now()) or usual
        # OpenAI promises only minutes, but in recorded sessions its caches mostly outlast pauses of up to an hour.
        return replace(price, lifetime=HOUR if openai else 300) if price.lifetime is None else price


def _list_price(model: str, tokens: int, time: datetime) -> Price | None:
    """Return the genai-prices price for a prompt of that size at that time, or None for an unknown model."""
    if not (model and (listing := _find_model(model))):
        return None
    from genai_prices.types import TieredPrices

    prices = listing.get_prices(time)

    def dollars(name: str) -> float | None:
        """Return the price of a million tokens of this kind at this request size, or None if none is listed."""
        rate = getattr(prices, f"{name}_mtok", None)
        if isinstance(rate, TieredPrices):
            rate = next((tier.price for tier in reversed(rate.tiers) if tokens > tier.start), rate.base)
        return None if rate is None else float(rate)

    if not (plain := dollars("input")):
        return None
    write, read, hour = (
        None if rate is None else round(rate / plain, 6)
        for rate in map(dollars, ("cache_write", "cache_read", "cache_write_1h"))
    )
    return Price(
        write=write or 1, read=1 if read is None else read, input=plain, output=dollars("output"), write_1h=hour
    )


@cache
def _find_model(model: str) -> "ModelInfo | None":
    """Return the genai-prices entry for a model, or None. This reads the bundled data and never the network."""
    from genai_prices.data_snapshot import get_snapshot

    bare = _PREFIX_OR_DATE.sub("", model)
    for name in (model, bare, _normal_name(bare)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, None, None)[1]
    return None


def _normal_name(name: str) -> str:
    """Return a model's name in lower case and with dashes for dots, so that spellings compare equal."""
    return name.lower().replace(".", "-")
