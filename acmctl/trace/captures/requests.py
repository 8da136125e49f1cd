"""What a proxy recorded: `{"request": {"body": ...}, "response": {"body": ...}}` for each exchange."""

from typing import Any

from acmctl.trace.captures.history import RoundTrip
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Message

_LISTS = ("messages", "input", "contents")
_COUNTS = ("count_tokens", "countTokens", "input_tokens")


def captured_requests(values: list[Any]) -> list[RoundTrip]:
    """Return the model requests that a proxy recorded, in a document's `packets`, an array or a file's lines."""
    homes: tuple[Path, ...] = ((0, "packets"), (0,), ())
    for home in homes:
        packets = list_at(values, *home)
        if packets and (home[1:] or all(get(packet, "request") for packet in packets[:20])):
            found = (_round_trip((*home, index), packet) for index, packet in enumerate(packets))
            return [exchange for exchange in found if exchange]
    return []


def _round_trip(place: Path, packet: Any) -> RoundTrip | None:
    """Return the request and reply in a recorded packet, or None if the request has no messages."""
    body, response = get(packet, "request", "body"), get(packet, "response", "body")
    if text_at(body, "input") and "embedding" not in text_at(body, "model"):
        body = {**body, "input": [{"role": "user", "content": body["input"]}]}
    key = next((key for key in _LISTS if isinstance(get(body, key, 0), dict)), None)
    if not key:
        return None
    path = text_at(packet, "path") or text_at(packet, "request", "path")
    counts_only = path.partition("?")[0].endswith(_COUNTS)
    return RoundTrip(place, body, key, _reply_messages(response), text_at(response, "id"), counts_only)


def _reply_messages(response: Any) -> list[Message]:
    """Return the messages of a response that the next request would repeat. A raw event stream gives none."""
    if get(response, "role") and list_at(response, "content"):
        return [{"role": response["role"], "content": response["content"]}]
    single = get(response, "choices", 0, "message") or get(response, "candidates", 0, "content")
    return [item for item in list_at(response, "output") or [single] if isinstance(item, dict)]
