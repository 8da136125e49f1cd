"""Turns bytes or Python values into a parsed trace."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from acmctl.base.errors import AcmError, NoTraceError
from acmctl.base.tokens import Tokenizer
from acmctl.base.yamlfile import suggest
from acmctl.trace.captures import SPANS, read_capture
from acmctl.trace.containers import LINEAGE, Episode, find_episodes
from acmctl.trace.evidence import CONVERT_ADVICE, check_understood
from acmctl.trace.formats import formats_of
from acmctl.trace.formats.base import Format
from acmctl.trace.items import check_size
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import FRAME, REVISION, Body, Record, Segment, Vocabulary, measure
from acmctl.trace.source import JsonSource, parse
from acmctl.trace.thread import Thread

# A line that only announces a result, whose text is the next block. One that has lost lines had its text with it.
_HEADING = re.compile(r"(?:\[acm [^\]\n]*\]\s*)*+(?:[^\n]*|\[(?s:.*)\] Result):(?:\s*\[acm [^\]\n]*(?<! cut)\])*")
_LONG = 10_000  # records from which saving memory is worth some time
BLANK_REASONING = " "
"""What stands in a field for reasoning that was dropped. Like an empty field, it counts as no tokens."""
_BATCH = 256  # segments that are counted at once; counting copies their text


@dataclass(eq=False)
class ParsedTrace:
    """A trace that has been read: its JSON values, its format and its conversations."""

    name: str
    values: list[Any]
    format: Format
    episodes: list[Episode]
    source: JsonSource | None = None
    unread_warnings: list[str] = field(default_factory=list)
    """Warnings of text that its format did not understand."""

    @property
    def records(self) -> list[Record]:
        """Return the records of all episodes, wrappers included."""
        return [record for episode in self.episodes for record in episode.all_records]

    @property
    def segments(self) -> list[Segment]:
        """Return the segments of all episodes, in order."""
        return [segment for episode in self.episodes for segment in episode.thread.segments]

    @property
    def model(self) -> str | None:
        """Return the first model that an episode names, or None."""
        return next((episode.model for episode in self.episodes if episode.model), None)

    @property
    def warnings(self) -> list[str]:
        """Return the warnings about bad lines and about text that the format did not understand."""
        return [*(self.source.warnings if self.source else ()), *self.unread_warnings]

    def count(self, tokenizer: Tokenizer) -> None:
        """Set the token counts of all segments."""
        count_tokens(self.segments, tokenizer)


def count_tokens(segments: Sequence[Segment], tokenizer: Tokenizer) -> None:
    """Set `tokens` and `overhead` on each segment."""
    for start in range(0, len(segments), _BATCH):
        batch = segments[start : start + _BATCH]
        for segment, tokens in zip(batch, measure(tokenizer, batch), strict=True):
            is_blank = segment.kind == "reasoning" and not segment.signed and segment.text == BLANK_REASONING
            segment.tokens = 0 if is_blank else tokens
            segment.overhead = FRAME + segment.extra_tokens + (tokenizer.call if segment.kind == "call" else 0)


@dataclass(frozen=True)
class Reader:
    """Reads traces. The format says where the text is, and the vocabulary says who wrote it."""

    vocabulary: Vocabulary
    revision: int = REVISION

    def read_trace(
        self, data: bytes, name: str, format: str | None = None, skip_bad_lines: bool = False
    ) -> ParsedTrace:
        """Return the trace in a file's bytes. If the caller keeps no reference to `data`, it is freed early."""
        source = parse(data, name, skip_bad_lines)
        del data
        return self.from_source(source, format)

    def from_source(self, source: JsonSource, format: str | None = None) -> ParsedTrace:
        """Return the trace in a parsed JSON file. A proxy capture or telemetry export is first made a conversation."""
        forced = bool(format)
        spans = (format or "").lower() == SPANS
        capture = (
            None if get(source.values, 0, LINEAGE) else read_capture(source, self.vocabulary, self.revision, spans)
        )
        source = capture.source if capture else source
        if capture and capture.format:
            if format and not spans and named_format(format).name != capture.format:
                raise AcmError.at(source.name, None, f"holds OpenTelemetry spans, not {format}. Leave out --format.")
            format = capture.format
        trace = self.from_values(source.values, source.name, format)
        trace.source = source
        _set_line_numbers(trace.records, source)
        for record, line in zip(trace.records, capture.lines if capture else (), strict=False):
            record.line = line
        if not forced:
            trace.unread_warnings = check_understood(trace.records, trace.format, trace.name)
            if not trace.segments and not any(get(record.value, LINEAGE) for record in trace.records):
                cause = f"looks like the format {trace.format.name}, but holds nothing that a model reads."
                raise NoTraceError.at(trace.name, None, cause, f"If it is the file you meant, {CONVERT_ADVICE}.")
        return trace

    def from_values(self, values: list[Any], name: str, format: str | None = None) -> ParsedTrace:
        """Return the trace in a file's top-level values, which are its lines or its one document."""
        episodes = find_episodes(values, self.revision)
        chosen = named_format(format, self.revision) if format else detect_format(episodes, name, self.revision)
        for episode in episodes:
            chosen.flatten_records(episode)
            self.read_episode(episode, chosen)
        trace = ParsedTrace(name, values, chosen, episodes)
        if (
            format
            and not trace.segments
            and any(episode.records for episode in episodes)
            and not any(map(chosen.recognises, episodes))
        ):
            raise AcmError.at(
                name, None, f"holds no messages in the format {format}. Leave out --format to have it detected."
            )
        return trace

    def read_episode(self, episode: Episode, format: Format, preamble: list[Segment] | None = None) -> None:
        """Fill in the episode's segments, model and thread. `preamble` replaces the wrapper's own segments."""
        if episode.wrapper:
            episode.wrapper.segments = (
                self._identify_speakers(format.wrapper_segments(episode.wrapper)) if preamble is None else preamble
            )
        for record in episode.records:
            self.read_record(record, format)
            if len(episode.records) > _LONG:
                _reduce_memory(record)
        format.cross_reference(episode)
        episode.model = format.model(episode)
        episode.thread = Thread(format.system_between_turns, format.voids_thinking(episode.model), format.takes_turns)
        for record in episode.all_records:
            episode.thread.add(record)

    def read_record(self, record: Record, format: Format) -> None:
        """Fill in the record's segments."""
        record.segments = self._identify_speakers(format.segments(record))

    def _identify_speakers(self, segments: list[Segment]) -> list[Segment]:
        """Return the segments, with a new kind for any text in the user's role that a harness wrote."""
        found: list[Segment] = []
        heading: Segment | None = None
        for segment in segments:
            if (segment.kind == "user" or segment.may_be_note) and segment.bodies and segment.bodies[0].plain:
                speaker = self.vocabulary(segment.bodies[0].value)
                if heading and not speaker:
                    heading.bodies, heading.also = [*heading.bodies, *segment.bodies], (segment.path,)
                    heading = None
                    continue
                if speaker and (segment.kind == "user" or speaker in ("summary", "harness")):
                    segment.kind, segment.tagged = speaker, True
                    segment.source = "summary" if speaker == "summary" else segment.source
                if speaker == "result":
                    heading = segment if segment.tagged and _HEADING.fullmatch(segment.text) else None
            found.append(segment)
        return found


def _set_line_numbers(records: list[Record], source: JsonSource) -> None:
    """Give each record its line number, and raise `AcmError` for one that is too large."""
    nested = source.locate(record.path for record in records if len(record.path) > 1)
    for record in records:
        if len(record.path) > 1:
            record.line, text = next(nested)
            size = len(text.encode())
        else:
            item = source.items[int(record.path[0])]
            record.line, size = item.line, item.end - item.start
        if record.essential:  # a wrapper holds the other records, so only its own text counts
            size = sum(len(text) for segment in record.segments for text in segment.texts)
        check_size(source.name, record.line, size)


def _reduce_memory(record: Record) -> None:
    """Store the record's lists as tuples and share equal paths, which saves a tenth of a long trace's memory."""
    record.copies = _intern(tuple(record.copies))
    for segment in record.segments:
        segment.path = _intern(segment.path)
        segment.bodies = tuple([Body(_intern(b.path), b.value, tuple(b.texts), b.encoded) for b in segment.bodies])


@lru_cache(maxsize=1024)
def _intern(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return an equal tuple that was seen recently, so that it is stored only once."""
    return value


def named_format(name: str, revision: int = REVISION) -> Format:
    """Return the format with this name, or raise `AcmError`."""
    formats = formats_of(revision)
    if name.lower() not in formats:
        raise AcmError(f"unknown format {name!r}. {suggest(name, sorted([*formats, SPANS]))}")
    return formats[name.lower()]


def detect_format(episodes: list[Episode], name: str, revision: int = REVISION) -> Format:
    """Return the format of the episodes, or raise `NoTraceError` for the file called `name`."""
    formats = formats_of(revision)
    first = next((record.value for episode in episodes for record in episode.records), None)
    if isinstance(first, dict) and first.keys() >= {"segment_id", "kept", "reason"}:  # it would pass for an event log
        raise NoTraceError.at(name, None, "is a lineage, which holds no messages. Name the trace that it describes.")
    objects = (record.value for episode in episodes for record in episode.records if isinstance(record.value, dict))
    written = text_at(next(objects, None), LINEAGE, "format")
    if written in formats:  # all that told it may have been dropped
        return formats[written]
    for format in formats.values():
        if any(format.recognises(episode) for episode in episodes):
            return format
    raise NoTraceError.at(
        name,
        1,
        "is JSON, but holds no conversation in a known format.",
        f"Either {CONVERT_ADVICE}, or name one with --format: {', '.join(sorted(formats))}.",
    )
