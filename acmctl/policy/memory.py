"""The `memory:` section. policies/default.yaml explains each key and holds the defaults."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated, Literal, NamedTuple, get_args

import msgspec

from acmctl.base.patterns import Pattern
from acmctl.base.times import parse_duration
from acmctl.base.yamlfile import Scalar, Section, Size

EntryKind = Literal["preference", "constraint", "fact", "task_state", "lesson"]
Source = Literal["user", "tool", "system", "agent_inference"]
Confidence = Literal["low", "medium", "high"]
Level = Literal["session", "checkout", "project", "machine", "team", "user", "agent", "org", "tenant"]
Mode = Literal["key", "always", "recent", "search"]
Ground = Literal["conflict", "outcomes", "dependency", "evidence_gone", "decision", "verdict"]
Proportion = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]

_FOLLOWS: dict[Level, Level] = {"agent": "user", "tenant": "org"}
PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")


class Duration(Scalar):
    """A length of time, written like `7d` or `never`."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.span = None if str(source).lower() == "never" else parse_duration(source)


class KindRules(Section, frozen=True):
    mode: Mode
    lifetime: Duration
    stale_after: Duration
    trust: dict[Source, Annotated[int, msgspec.Meta(ge=0)]]


class KeyRules(Section, frozen=True):
    mode: Mode | None = None
    lifetime: Duration | None = None
    stale_after: Duration | None = None
    many: bool | None = None
    exact: bool | None = None


class Outcomes(Section, frozen=True):
    promote_supports: Count
    promote_score: Proportion
    revoke_trials: Count
    revoke_score: Proportion
    recent: Count
    recent_least: Count
    recent_share: Proportion


class Retrieval(Section, frozen=True):
    budget: Size
    recent: Count
    stale: bool
    least_confidence: Confidence
    model: Annotated[str, msgspec.Meta(min_length=1)] | None
    least_similarity: Proportion


class Rule(Section, frozen=True):
    """Makes an entry of each match. `key` and `value` may hold the pattern's named groups, as in `{name}`."""

    pattern: Pattern
    key: str
    value: str | None = None
    where: Literal["result", "user"] = "result"
    tool: str | None = None
    command: Pattern | None = None
    kind: EntryKind = "fact"
    scope: Level = "project"
    confidence: Confidence = "medium"

    def __post_init__(self) -> None:
        if self.where == "result" and self.kind in ("preference", "constraint"):
            raise ValueError(f"text in a tool result never becomes a {self.kind}; use `where: user` or another kind")
        if not self.key.strip():
            raise ValueError("the key is empty; give one such as `deploy.version`")
        for name in PLACEHOLDER.findall(f"{self.key} {self.value or ''}"):
            if name not in self.pattern.groups:
                raise ValueError(f"the pattern has no group {name!r}; add (?P<{name}>...) to it or remove {{{name}}}")


class Terms(NamedTuple):
    """How one entry is retrieved, when it expires and when it becomes stale."""

    mode: Mode
    lifetime: timedelta | None
    stale_after: timedelta | None


class MemoryPolicy(Section, frozen=True):
    revoke_on: frozenset[Ground]
    needs_support: frozenset[Literal["agent_inference", "weak_cue", "low_confidence"]]
    scope_order: tuple[Level, ...]
    org_constraints_win: bool
    kinds: dict[EntryKind, KindRules]
    keys: dict[str, KeyRules]
    aliases: dict[str, str]
    outcomes: Outcomes
    retrieval: Retrieval
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        if chained := [name for name, key in self.aliases.items() if key in self.aliases]:
            raise ValueError(f"the alias {chained[0]!r} names another alias; name the key itself")

    @property
    def levels(self) -> list[Level]:
        """Return all scope levels, the one that wins first.

        If `scope_order` lacks them, `agent` follows `user`, and `tenant` follows `org`.
        """
        order = list(dict.fromkeys([*self.scope_order, *(one for one in get_args(Level) if one not in _FOLLOWS)]))
        for level, leader in _FOLLOWS.items():
            if level not in order:
                order.insert(order.index(leader) + 1, level)
        return order

    def canonical(self, key: str) -> str:
        """Return the key that an alias stands for, or else the key itself."""
        return self.aliases.get(key, key)

    def spellings(self, key: str) -> list[str]:
        """Return the key's canonical name, followed by all of its aliases."""
        key = self.canonical(key)
        return [key, *(name for name, meant in self.aliases.items() if meant == key)]

    def rank(self, kind: EntryKind, source: Source) -> int:
        """Return how much a source is trusted for this kind of entry. It is 0 if the source does not count."""
        return self.kinds[kind].trust.get(source, 0)

    def key_rules(self, key: str, value: str | None = None) -> KeyRules:
        """Return the merged rules of all the patterns that match a key.

        Later patterns override earlier ones. A pattern with `=` must match the value too.
        """
        merged = _NO_RULES
        if not key.startswith(_literal_starts(*self.keys)):  # most keys, and a replay asks for each
            return merged
        for glob, rules in self.keys.items():
            if fnmatchcase(f"{key}={value}" if "=" in glob and value is not None else key, glob):
                given = {name: rule for name, rule in msgspec.structs.asdict(rules).items() if rule is not None}
                merged = msgspec.structs.replace(merged, **given)
        return merged

    def terms(self, key: str, value: str, kind: EntryKind) -> Terms:
        """Return an entry's retrieval mode and lifetimes. Rules for its key override those for its kind."""
        own, general = self.key_rules(key, value), self.kinds[kind]
        lifetime, stale_after = own.lifetime or general.lifetime, own.stale_after or general.stale_after
        return Terms(own.mode or general.mode, lifetime.span, stale_after.span)


_NO_RULES = KeyRules()


@cache
def _literal_starts(*globs: str) -> tuple[str, ...]:
    """Return the text with which a key must start to match each of the patterns."""
    return tuple(re.split(r"[*?\[=]", glob)[0] for glob in globs)
