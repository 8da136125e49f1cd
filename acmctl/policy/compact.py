"""The `compact:` section. policies/default.yaml explains each key and holds the defaults."""

import hashlib
from fnmatch import fnmatchcase
from typing import Annotated, Literal

import msgspec

from acmctl.base.patterns import Pattern
from acmctl.base.yamlfile import Section, Size, to_plain_data

Kind = Literal[
    "system",
    "developer",
    "user",
    "harness",
    "summary",
    "memory",
    "document",
    "schemas",
    "reasoning",
    "reply",
    "call",
    "result",
    "image",
    "other",
]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1000)]


def names_tool(glob: str, tool: str) -> bool:
    """True if the glob matches the tool's name, in any case."""
    return bool(tool) and fnmatchcase(tool.lower(), glob.lower())


class Pin(Section, frozen=True):
    """Text that must survive. The conditions given must all hold."""

    pattern: Pattern | None = None
    kind: Kind | None = None
    tool: str | None = None

    def __post_init__(self) -> None:
        if not (self.pattern or self.kind or self.tool):
            raise ValueError("a pin needs a pattern, a kind or a tool")


class Limit(Section, frozen=True):
    cap: Size | None = None
    max_age: Annotated[int, msgspec.Meta(ge=0)] | None = None


class Tool(Limit, frozen=True):
    acts: bool | None = None


class Weights(Section, frozen=True):
    names: Weight
    code: Weight
    failure: Weight
    fields: Weight
    # Policies of earlier releases may hold these, which have no effect.
    attempt: Weight | None = None
    rule: Weight | None = None
    promise: Weight | None = None
    command: Weight | None = None
    prose: Weight | None = None
    output: Weight | None = None


class CompactPolicy(Section, frozen=True):
    strategy: Literal["chunks", "window"]
    low_water: Annotated[float, msgspec.Meta(ge=0, lt=1)]
    half_life: Annotated[float, msgspec.Meta(ge=1)]
    pins: tuple[Pin, ...]
    kinds: dict[Kind, Limit]
    tools: dict[str, Tool]
    weights: Weights

    def digest(self) -> str:
        """Return a short hash of the settings, by which lineage identifies the policy."""
        return hashlib.sha256(msgspec.json.encode(to_plain_data(self), order="sorted")).hexdigest()[:12]

    def acts(self, tool: str) -> bool | None:
        """Return whether the tool changes something outside the workspace, or None if the policy does not say."""
        said = (own.acts for glob, own in reversed(self.tools.items()) if names_tool(glob, tool))
        return next((acts for acts in said if acts is not None), None)

    def limit(self, kind: Kind, tool: str) -> Limit:
        """Return the size and age limits of a segment. Those for its tool override those for its kind."""
        general = self.kinds.get(kind, _NO_LIMIT)
        for glob, own in reversed(self.tools.items()):
            if names_tool(glob, tool) and (own.cap or own.max_age is not None or own.acts is None):
                return Limit(
                    cap=own.cap or general.cap, max_age=general.max_age if own.max_age is None else own.max_age
                )
        return general


_NO_LIMIT = Limit()
