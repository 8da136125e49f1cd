"""Defines the ledger's events and how each is written as a line. docs/ledger-format.md specifies them."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar, get_args

import msgspec
import orjson

from acmctl.base.errors import AcmError
from acmctl.base.secrets import mask
from acmctl.base.yamlfile import suggest
from acmctl.policy.memory import Confidence, EntryKind, Level, Source

T = TypeVar("T")

VERSION = 2
"""The newest format version. A line has the oldest version whose readers understand it."""
LONGEST_KEY, LONGEST_VALUE, LONGEST_QUOTE = 500, 100_000, 1000  # characters
LONGEST_NAMES = 1_000_000  # characters of one event's scope, actor, paths and ids together
_IDS = ("id", "key", "archive_id")
Scope = dict[Level, str]
AwareTime = Annotated[datetime, msgspec.Meta(tz=True)]


class Quote(msgspec.Struct, frozen=True, omit_defaults=True):
    """The words of a piece of evidence, and the file and segment in which they were found."""

    quote: str | None = None
    file: str | None = None
    segment: str | None = None


class StoreRecord(msgspec.Struct, frozen=True):
    """Where another store keeps a memory."""

    store: str
    """Empty for a memory write, which does not say."""
    address: dict[str, str | list[str]]
    """In the store's own words, such as its `id`."""

    @property
    def name(self) -> str:
        """A digest of the store and address, which identifies the record."""
        return digest([self.store, _address_without_surrogates(self.address)])[:16]

    def to_json(self) -> dict[str, Any]:
        """Return the store's name and the address as one JSON object."""
        return {"store": self.store or None, **self.address}


class Event(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One line of the ledger.

    `type` is observe, outcome, revoke, restore, confirm, archive, gone, verdict, purge or stub. Any other is carried
    and ignored.
    """

    type: str
    id: str = ""
    at: AwareTime
    place: int = 0
    """Orders events of one time: the place in the trace, or a command's clock."""
    recorded_at: AwareTime | None = None
    key: str = ""
    scope: Scope = {}
    source: Source = "user"
    evidence: Quote | None = None

    # An observation.
    value: str | None = None
    kind: EntryKind = "fact"
    confidence: Confidence = "medium"
    expires_at: AwareTime | None = None
    depends_on: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Ids that other systems gave the entry."""
    weak: bool = False
    repeated: bool = False
    """It is one session's request for something that several asked for. Only a person makes that a rule."""
    follows: tuple[str, ...] | None = None
    """For undated evidence in a conversation, digests of that conversation's id and of turns before it."""
    unanswered: bool = False
    """The undated message ended its history, so the sender ingests each message as it is said."""
    rules_file: str | None = None
    rules_project: str | None = None
    """The project of the rules file, in a scope that several projects share."""
    imported_by: str | None = None
    """The rules file through whose imports `rules_file` was read."""
    applies_to: tuple[str, ...] | None = None
    """The folders or globs to which a rules file confines it."""
    beside: bool = False
    """It neither replaces what another rules file states, nor is replaced by that."""
    record: StoreRecord | None = None
    """It replaces the text that this record had. In a `gone`, the record has left its store."""

    # A decision or an outcome. Without `entry`, a revocation covers the whole key.
    entry: str | None = None
    reason: str | None = None
    actor: str | None = None
    success: bool | None = None
    replaced_by: str | None = None

    # A verdict on `entry` and a newer one. The judge is the `actor`.
    newer: str | None = None
    contradicts: bool | None = None

    marks: tuple[str, ...] = ()
    """In a purge, the digests of what it erased."""

    @property
    def store_record(self) -> StoreRecord | None:
        """The event's `record`, or else a record made from the id that another system gave the entry, or None."""
        foreign = self.aliases and not re.fullmatch("mem_[0-9a-f]{12}", self.aliases[0])
        return self.record or (StoreRecord("", {"id": self.aliases[0]}) if foreign else None)

    @property
    def lacks_context(self) -> bool:
        """True if it may come from a conversation, but does not say what it followed, as in ledgers of 0.2.0."""
        return self.follows is None and bool(self.evidence and self.evidence.segment)

    @property
    def order(self) -> tuple[datetime, int, str]:
        """The key by which events are sorted for a replay."""
        return self.at, self.place, self.id

    @property
    def names(self) -> list[str]:
        """The ids and aliases of the entries that it creates or mentions, starting with its own entry's."""
        own = entry_id(self.key, self.scope, self.value) if self.value is not None else self.entry
        rival = self.newer if self.contradicts else None  # harmless pairs would chain the whole ledger together
        return [*filter(None, [own, self.replaced_by, rival]), *self.aliases, *self.supersedes, *self.depends_on]


def entry_id(key: str, scope: Scope, value: str) -> str:
    """Return the id of the entry that has this key, scope and value."""
    return "mem_" + digest([key, scope, value])[:12]


def prepare_event(event: Event, origin: str) -> Event:
    """Return the event ready to be written: validated, with secrets masked, and with its id set.

    `origin` is a running hash of the trace up to the evidence, or a command's nonce. The id is made from it and the
    event's content, so it depends on no path and no clock.
    """
    _check_names(event)
    evidence = event.evidence and Quote(
        event.evidence.quote and _excerpt(event.evidence.quote),
        event.evidence.file and _without_surrogates(event.evidence.file),
        event.evidence.segment and _without_surrogates(event.evidence.segment),
    )
    event = msgspec.structs.replace(
        event,
        key=_checked_key(event.key) if event.key or event.value is not None else "",
        value=None if event.value is None else _checked_value(event.key, event.value),
        scope={level: _without_surrogates(name) for level, name in sorted(event.scope.items())},
        evidence=evidence if evidence and (evidence.quote or evidence.file) else None,
        reason=event.reason and _excerpt(event.reason),
        actor=event.actor and mask(_without_surrogates(event.actor)),
        entry=event.entry and _without_surrogates(event.entry),
        rules_file=event.rules_file and _without_surrogates(event.rules_file),
        applies_to=event.applies_to and tuple(mask(_without_surrogates(path)) for path in event.applies_to),
        record=event.record and StoreRecord(event.record.store, _masked_address(event.record.address)),
        **{
            name: tuple(map(_without_surrogates, getattr(event, name)))
            for name in ("aliases", "supersedes", "depends_on")
        },
    )
    return msgspec.structs.replace(event, id=event_id(event, origin))


def event_id(event: Event, origin: str) -> str:
    """Return the event's id, which is a digest of its origin and its content."""
    content = [event.type, event.key, event.scope, event.value, event.kind, event.source, event.entry, event.success]
    return "ev_" + digest([origin, *content])[:20]


def parse_choice(word: object, options: Any, what: str) -> Any:
    """Return the option of a Literal that `word` spells, in any letter case. Raise `AcmError` if there is none."""
    folded = str(word).strip().lower().replace("-", "_").replace(" ", "_")
    if folded not in get_args(options):
        raise AcmError(f"unknown {what} {word!r:.80}. {suggest(folded, list(get_args(options)))}")
    return folded


def encode_line(fields: Mapping[str, Any]) -> bytes:
    """Return the fields as one line of JSON, with their checksum added."""
    return orjson.dumps({**fields, "sum": checksum(fields)}) + b"\n"


def fields_of(event: Event) -> dict[str, Any]:
    """Return the event's JSON fields, with the oldest format version that can express them."""
    is_new = event.type == "verdict" or event.record or not event.scope.keys().isdisjoint(("agent", "tenant"))
    return {"v": 2 if is_new else 1, **msgspec.to_builtins(event)}


def line_for(event: Event, batch: str, size: int) -> bytes:
    """Return the event's ledger line, as one of a batch of `size` lines."""
    return encode_line({**fields_of(event), "batch": batch, "batch_size": size})


def checksum(fields: Mapping[str, Any]) -> str:
    """Return the checksum that a ledger line with these fields carries."""
    return digest(fields)[:16]


def normalised(value: str) -> str:
    """Return the value without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def note_key(value: str) -> str:
    """Return a key for a value that has none. It is a hash of the value, so it conflicts with no other."""
    return "note." + hashlib.sha256(normalised(mask(value)).encode(errors="replace")).hexdigest()[:12]


def clean_key(key: str) -> str:
    """Return the key as the ledger stores it: in Unicode form NFC, without surrounding spaces."""
    return unicodedata.normalize("NFC", _without_surrogates(key)).strip()


def digest(value: Any) -> str:
    """Return the SHA-256 of the value's JSON, with sorted keys, in hexadecimal."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _without_surrogates(text: str) -> str:
    """Return the text with lone surrogates replaced, since UTF-8 cannot encode them."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _masked_address(address: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Return the address with secrets masked. Ids are not masked, since they are needed to tell records apart."""
    parts = _address_without_surrogates(address)
    return {name: part if name in _IDS or isinstance(part, list) else mask(part) for name, part in parts.items()}


def _address_without_surrogates(address: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Return the address with lone surrogates replaced in each of its parts."""
    return {
        n: _without_surrogates(part) if isinstance(part, str) else [*map(_without_surrogates, part)]
        for n, part in address.items()
    }


def _excerpt(text: str) -> str:
    """Return the start of the text, with secrets masked before the cut so that none is split and missed."""
    return mask(_without_surrogates(text[:LONGEST_VALUE]))[:LONGEST_QUOTE]


def _check_names(event: Event) -> None:
    """Raise `AcmError` if the event's scope, actor, paths and ids are too long together."""
    evidence = event.evidence or Quote()
    names = [*event.scope.values(), event.actor, event.entry, event.rules_file, evidence.file, evidence.segment]
    if sum(map(len, filter(None, [*names, *event.aliases, *event.supersedes, *event.depends_on]))) > LONGEST_NAMES:
        raise AcmError(f"the scope, actor and ids are over {LONGEST_NAMES:,} characters together. Shorten them.")


def _checked_key(key: str) -> str:
    """Return the key cleaned and masked. Raise `AcmError` if it is empty, too long or not one line."""
    key = mask(clean_key(key)) if len(key) <= LONGEST_VALUE else key
    if not key:
        raise AcmError("the key is empty. Give one such as repo.default_branch.")
    if len(key) > LONGEST_KEY or re.search("[\x00-\x1f\x7f-\x9f\u2028\u2029]", key):
        raise AcmError(f"the key {key[:60]!r} is not one line of at most {LONGEST_KEY} characters. Shorten it.")
    return key


def _checked_value(key: str, value: str) -> str:
    """Return the value with secrets masked. Raise `AcmError` if it is empty or too long."""
    if not value.strip():
        raise AcmError(f"the value of {key!r} is empty. To take an entry out of use, revoke it.")
    if len(value) > LONGEST_VALUE:
        raise AcmError(f"the value of {key!r} is over {LONGEST_VALUE:,} characters. Store where to find it instead.")
    return mask(_without_surrogates(value), key)
