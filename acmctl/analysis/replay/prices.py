"""What input costs, with the provider's prompt cache."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from acmctl.base.yamlfile import Section, read_yaml

Amount = Annotated[float, Meta(ge=0)]

_BUNDLED = Path(__file__).with_name("prices.yaml")
_AROUND = re.compile(r"^.*/|^.*\.(?=claude)|[-@]\d{4}-?\d\d-?\d\d.*|\[1m\]$")  # a gateway's prefix, a release date


class Price(Section, frozen=True):
    write: Amount
    read: Amount
    """These two are multiples of the input price."""
    input: Amount | None = None
    """US dollars for a million tokens."""
    smallest: Annotated[int, Meta(ge=0)] = 1024
    """A shorter prefix is not cached."""


class PriceFile(Section, frozen=True):
    models: dict[str, Price]
    date: str = ""


class Prices:
    """The bundled table, and before it the user's own."""

    def __init__(self, file: Path | None = None) -> None:
        self._tables = [read_yaml(path).convert(PriceFile) for path in (file, _BUNDLED) if path]
        self.date = self._tables[-1].date

    def of(self, model: str | None) -> Price:
        names = [_spelled(name) for name in (model or "", _AROUND.sub("", model or ""))]
        return next(
            table.models[pattern]
            for table in self._tables
            for pattern in sorted(table.models, key=len, reverse=True)
            if any(name == _spelled(pattern) or fnmatchcase(name, _spelled(pattern)) for name in names)
        )


def _spelled(name: str) -> str:
    return name.lower().replace(".", "-")
