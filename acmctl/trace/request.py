"""Reads an API request that a program holds in memory, once or each time that its history grows."""

from collections import Counter
from collections.abc import Iterator
from operator import ne
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.trace.containers import Episode
from acmctl.trace.evidence import CONVERT_ADVICE, check_understood, needs_another_check
from acmctl.trace.formats import FORMATS, parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.requests import (
    PREAMBLE,
    equal_without_marks,
    message_shape,
    same_preamble,
    update_text_paths,
    without_billing_header,
)
from acmctl.trace.jsontext import DEEPEST, TooDeepError, check_depth, get
from acmctl.trace.model import Record
from acmctl.trace.reader import ParsedTrace, Reader, named_format

Request = dict[str, Any]
_BLOCK = 64  # messages


def read_request(
    reader: Reader, request: Request, format: str | None, fixed_preamble: bool, key: str = "messages"
) -> ParsedTrace:
    """Return a request as a trace. Its history is the list under `key`.

    With `fixed_preamble`, its system text and tools may not be cut.
    """
    _check_depth(request, DEEPEST)
    wrapper = Record(0, (0,), request, essential=True)
    episode = Episode(_as_records(request[key], 0, key), wrapper)
    chosen = _choose_format(episode.records, request, format)
    if fixed_preamble:
        fixed = parts.schemas(request, ("tools",)) + parts.content("system", ("system",), request["system"])
        for segment in fixed:
            segment.required = True
        reader.read_episode(episode, chosen, fixed)
    else:
        reader.read_episode(episode, chosen)
    unread = episode.records and not any(record.segments for record in episode.records)
    if format and unread and not chosen.recognises(episode):  # they would count as nothing, and pass any budget
        raise AcmError(f"messages: none is in the format {format}. Leave out the format to have it detected.")
    if not (format and fixed_preamble):  # a program's own word for it counts, and a proxy's route does not
        _warn_of_unread_text(episode, chosen, bool(format))
    if unread and not format:
        raise AcmError(
            f"messages: none holds anything that the format {chosen.name} reads. To compact the list, {CONVERT_ADVICE}."
        )
    return ParsedTrace("messages", [request], chosen, [episode])


def _warn_of_unread_text(episode: Episode, format: Format, certain: bool) -> None:
    """Warn about text that the format did not understand, or raise `AcmError` if there is much.

    An episode gets at most one such warning. `certain` says that the caller named the format.
    """
    found = check_understood(episode.records, format, "messages", certain)
    if found and not episode.thread.warned_of_unknown:
        episode.thread.warned_of_unknown = True
        episode.thread.warnings |= dict.fromkeys(found)


class GrowingRequest:
    """A parsed request that is kept up to date as messages are appended, without reading it all again."""

    def __init__(self, reader: Reader, request: Request, format: str | None, fixed_preamble: bool, key: str) -> None:
        _check_depth(request, DEEPEST)
        self.trace = read_request(reader, _deep_copy(request), format, fixed_preamble, key)
        self.episode = self.trace.episodes[0]
        self.records_with_moved_marks: list[Record] = []
        """The records whose cache marks have moved, which outdates any edits of them. The caller empties it."""
        self._compared: Request | None = None  # so that `extend` does not repeat its caller's comparison
        self._reader, self._format, self._key, self._seen = reader, format, key, self.trace.values[0]
        self._checks_unread_text = not (format and fixed_preamble)
        self._forms = Counter(map(message_shape, request[key]))
        self._detected = set(self._forms)  # the forms of message that there were when the format was last detected

    def extend(self, request: Request) -> list[Record] | None:
        """Read the request's new messages, and return their records.

        Return None if the request must be read afresh, by a new object.
        """
        history, format, episode = self._seen[self._key], self.trace.format, self.episode
        continues = request is self._compared or self.is_continued_by(request)
        self._compared = None
        if not continues:
            return None
        _check_depth(added := request[self._key][len(history) :], DEEPEST - 1)
        records = _as_records(_deep_copy(added), len(history), self._key)
        episode.first_new_record = len(episode.records)
        episode.records += records
        history += [record.value for record in records]
        self._forms.update(map(message_shape, added))
        if not self._format_is_unchanged():
            return None
        for record in records:
            self._reader.read_record(record, format)
        format.cross_reference(episode)
        for record in records:
            episode.thread.add(record)
        if self._checks_unread_text and needs_another_check(records, format, bool(self._format)):
            _warn_of_unread_text(episode, format, bool(self._format))
        names_no_other = format.model(Episode(records, episode.wrapper)) in (None, episode.model)
        return records if names_no_other or format.model(episode) == episode.model else None

    def is_continued_by(self, request: Request) -> bool:
        """True if the request starts with all that was seen. Cache marks that have moved are then copied over."""
        seen, episode = self._seen, self.episode
        old, new = seen[self._key], request[self._key]
        if len(new) < len(old):
            return False
        changed = []
        for index in _differing_indexes(old, new):
            if not equal_without_marks(old[index], new[index]):
                return False
            changed.append(index)
        for name in [name for name in PREAMBLE if seen.get(name) != request.get(name)]:
            if not same_preamble(seen.get(name), request.get(name)):
                return False
            if episode.wrapper and ne(*without_billing_header(seen.get(name), request.get(name))):
                self.records_with_moved_marks.append(episode.wrapper)
            seen[name] = _deep_copy(request[name])
        for index in changed:
            respelt = any(type(get(old[index], at)) is not type(get(new[index], at)) for at in ("content", "output"))
            self._forms[message_shape(old[index])] -= 1
            self._forms[message_shape(new[index])] += 1
            old[index] = episode.records[index].value = _deep_copy(new[index])
            if respelt:
                update_text_paths(episode.records[index])
            self.records_with_moved_marks.append(episode.records[index])
        self._compared = request
        return True

    def _format_is_unchanged(self) -> bool:
        """True if the grown history would still be detected as the same format.

        Detection reads the whole history, so it runs only when a shape of message has come or gone.
        """
        before, self._detected = self._detected, set(+self._forms)
        if before == self._detected and self.trace.format.name != "events":  # that one goes by a majority
            return True
        return _choose_format(self.episode.records, self._seen, self._format) is self.trace.format


def _differing_indexes(old: list[Any], new: list[Any]) -> Iterator[int]:
    """Yield each index of `old` at which the lists differ. Whole blocks are compared first, which is quicker."""
    for start in range(0, len(old), _BLOCK):
        places = range(start, end := min(start + _BLOCK, len(old)))
        if old[start:end] != new[start:end]:
            yield from (place for place in places if old[place] != new[place])


def _check_depth(value: Any, depth: int) -> None:
    """Raise `AcmError` if the value is nested more than `depth` levels deep."""
    try:
        check_depth(value, depth)
    except TooDeepError as error:
        raise AcmError(f"messages: a value is {error}. Flatten it.") from None


def _as_records(messages: list[Any], first: int, key: str) -> list[Record]:
    """Return a record for each message. `first` is the index of the first one in the request's list `key`."""
    return [Record(index + 1, (0, key, index), value, index + 1) for index, value in enumerate(messages, first)]


def _choose_format(records: list[Record], request: Request, named: str | None) -> Format:
    """Return the named format, or else the one that recognises the records, or else `openai-chat`."""
    if named:
        return named_format(named)
    episode = Episode(records, Record(0, (0,), request))
    return next((format for format in FORMATS.values() if format.recognises(episode)), FORMATS["openai-chat"])


def _deep_copy(value: Any) -> Any:
    """Return a copy of the value's dicts and lists, at any depth."""
    if isinstance(value, dict):
        return {key: _deep_copy(item) for key, item in value.items()}
    return [_deep_copy(item) for item in value] if isinstance(value, list) else value
