"""The token counts that providers billed, and the times of records, where a trace holds them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.times import parse_time
from acmctl.trace.containers import Episode
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record

_MOST = 10**9  # tokens; a larger count is damage


@dataclass(frozen=True)
class Usage:
    """What one request was billed for. No token is in two of `input`, `cache_read` and `cache_write`."""

    record: Record
    model: str | None
    time: datetime | None
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    """The part of `cache_write` that was to last an hour."""
    output: int
    subagent: str = ""
    id: str = ""
    """It is the same in every file that holds the request, and empty where the format has none."""

    @property
    def prompt(self) -> int:
        """Return all the input tokens of the request, cached or not."""
        return self.input + self.cache_read + self.cache_write


class _CountNames(NamedTuple):
    """The names of the counts in a usage object. A dot leads into a nested one."""

    input: str
    output: str
    read: str
    write: str = ""
    write_1h: str = ""
    thinking: str = ""
    """Where it is billed as output and not counted in it."""
    in_input: tuple[str, ...] = ("read", "write")


_ANTHROPIC = _CountNames(
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "cache_creation.ephemeral_1h_input_tokens",
    in_input=(),
)
_CHAT = _CountNames(
    "prompt_tokens", "completion_tokens", "prompt_tokens_details.cached_tokens", "cache_creation_input_tokens"
)
_CODEX = _CountNames("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_PI = _CountNames("input", "output", "cacheRead", "cacheWrite", in_input=())
_GEMINI_CLI = _CountNames("input", "output", "cached", thinking="thoughts")
_ATIF = _CountNames("prompt_tokens", "completion_tokens", "cached_tokens", "cache_creation_tokens", in_input=("read",))
_CLINE = _CountNames("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_LANGCHAIN = _CountNames(
    "input_tokens", "output_tokens", "input_token_details.cache_read", "input_token_details.cache_creation"
)


class _UsageLocation(NamedTuple):
    """Where a reply lies in a record, and where its usage, model and identity lie in the reply."""

    reply: str
    usage: str
    counts: _CountNames
    model: str = "model"
    id: str = "id"


_LOCATIONS = {
    "claude-code": [_UsageLocation(reply, "usage", _ANTHROPIC) for reply in ("message", "data.message.message")],
    # An event is repeated until the next reply, and only the running total tells a repeat from an equal request.
    "codex": [_UsageLocation("payload.info", "last_token_usage", _CODEX, id="total_token_usage")],
    "pi": [_UsageLocation("message", "usage", _PI)],
    "gemini-cli": [_UsageLocation("", "tokens", _GEMINI_CLI)],
    "atif": [_UsageLocation("", "metrics", _ATIF, "model_name")],
    "openhands": [_UsageLocation("tool_call_metadata.model_response", "usage", _CHAT)],
    "anthropic": [_UsageLocation("", "usage", _ANTHROPIC), _UsageLocation("", "metrics", _CLINE, "modelInfo.id")],
    "openai-chat": [_UsageLocation(reply, "usage", _CHAT) for reply in ("", "extra.response")],
    "langchain": [
        _UsageLocation(reply, "usage_metadata", _LANGCHAIN, "response_metadata.model_name")
        for reply in ("", "data", "kwargs")
    ],
}


def recorded_usage(episode: Episode, format: Format) -> list[Usage]:
    """Return the billed usage of each request, in order, once however many records repeat it."""
    found: dict[object, Usage] = {}
    for identity, usage in _usage_in_records(episode, format):
        first = found.setdefault(identity, usage)
        if usage.output > first.output:  # the count grows while a reply streams
            found[identity] = replace(usage, record=first.record, time=first.time, id=first.id)
    return list(found.values())


def time_of(record: Record) -> datetime | None:
    """Return the record's timestamp, or None."""
    if written := get(record.value, "timestamp") or get(record.value, "ts"):
        with suppress(AcmError):
            return parse_time(written)
    return None


def _usage_in_records(episode: Episode, format: Format) -> Iterator[tuple[object, Usage]]:
    """Yield the usage in each record that has one, after a key that is equal for records of one request."""
    model, turn = None, ""
    for record in episode.records:
        model = text_at(record.value, "payload", "model") or model  # Codex names it once for each turn
        turn = text_at(record.value, "payload", "turn_id") or turn  # a running total is unique only in its session
        for place in _LOCATIONS.get(format.name, ()):
            reply = _get_dotted(record.value, place.reply)
            if not isinstance(counts := _get_dotted(reply, place.usage), dict):
                continue
            names = place.counts
            read, write = _token_count(counts, names.read), _token_count(counts, names.write)
            output = _token_count(counts, names.output) + _token_count(counts, names.thinking)
            plain = _token_count(counts, names.input) - sum(
                _token_count(counts, getattr(names, key)) for key in names.in_input
            )
            if read or write or output:  # otherwise a client or acmctl wrote it, only to state the context's size
                named = text_at(reply, *place.model.split(".")) or model or episode.model
                hour = min(write, _token_count(counts, names.write_1h))
                identity = repr(written) if (written := _get_dotted(reply, place.id)) else ""
                tokens = max(plain, 0), read, write, hour, output
                usage = Usage(
                    record, named, time_of(record), *tokens, _subagent_id(record), identity and turn + identity
                )
                yield identity or record, usage


def _subagent_id(record: Record) -> str:
    """Return the id of the subagent whose reply the record holds, or "" for the main agent."""
    aside = get(record.value, "isSidechain") and record.drop_reason
    return text_at(record.value, "data", "agentId") or ((text_at(record.value, "agentId") or "?") if aside else "")


def _get_dotted(value: Any, path: str) -> Any:
    """Return the value at a path such as `a.b`. The empty path gives the value itself."""
    return get(value, *path.split(".")) if path else value


def _token_count(counts: dict[str, Any], name: str) -> int:
    """Return the count under a dotted name, or 0 if it is missing or implausible."""
    count = _get_dotted(counts, name)
    return int(count) if isinstance(count, int | float) and 0 < count < _MOST else 0
