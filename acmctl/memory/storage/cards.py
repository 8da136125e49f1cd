"""What a search needs of an observation. A store keeps it beside the event, since it is much quicker to read."""

from datetime import datetime

import msgspec

from acmctl.base.words import terms
from acmctl.memory.events import Event


class Card(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The searchable words of one observation, stored beside its event because they are quicker to read."""

    order: tuple[datetime, int, str]
    entry: str
    key: str
    kind: str
    words: str
    """The stems of its key and value, each between spaces."""
    context: str
    """Those of its evidence."""
    has_signs: bool = False
    """False for a card of 0.2.0, in which `C++` and `C#` are both `c`."""

    @property
    def event(self) -> str:
        """The id of the card's event."""
        return self.order[2]


decode_card = msgspec.json.Decoder(Card).decode


def card_for(event: Event) -> bytes:
    """Return the event's encoded search card, or empty bytes if the event is not an observation.

    The key's words count twice, because a question names the key more often than the value.
    """
    if event.value is None:
        return b""
    texts = f"{_searched_key(event)} {searched_text(event)}", (event.evidence and event.evidence.quote) or ""
    words, context = (" ".join(["", *terms(text), ""]) for text in texts)
    return msgspec.json.encode(Card(event.order, event.names[0], event.key, event.kind, words, context, True))


def searched_text(event: Event) -> str:
    """Return the event's key and value as one text to search."""
    return f"{_searched_key(event)} {event.value}".strip()


def _searched_key(event: Event) -> str:
    """Return the event's key, or an empty string if the key is only a hash of the value."""
    return "" if event.key.startswith("note.") else event.key
