"""The context inventory: where a trace's tokens are. Each class is one type of row of `acmctl inspect --json`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from acmctl.analysis.cost import Charge, Cost, charges_of, costs
from acmctl.analysis.replay.prices import Prices
from acmctl.base.secrets import mask
from acmctl.base.tokens import Tokenizer
from acmctl.trace.containers import Episode
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import strings
from acmctl.trace.model import Record, Segment, measure
from acmctl.trace.reader import ParsedTrace

_RESENT = ("system", "schemas")  # a harness sends these again after its summary
_MIN_REPEATED_LINE = 20  # characters; shorter lines recur by chance
_PREVIEW_LENGTH = 80


@dataclass(frozen=True)
class Total:
    """The size of a whole trace, and how it was counted."""

    trace: str
    format: str
    model: str | None
    tokenizer: str
    estimated: bool
    episodes: int
    steps: int
    segments: int
    tokens: int
    current_tokens: int
    """What the harness's last compaction left, with all that came after it. Without one, `tokens`."""


@dataclass(frozen=True)
class EpisodeSize:
    """The size of one conversation in a trace."""

    episode: int
    line: int
    steps: int
    tokens: int
    current_tokens: int


@dataclass(frozen=True)
class KindSize:
    """The size of all the segments of one kind, such as `result`."""

    kind: str
    segments: int
    tokens: int
    current_tokens: int


@dataclass(frozen=True)
class ToolSize:
    """How often one tool was called, and the size of its calls and results."""

    tool: str | None
    calls: int
    call_tokens: int
    result_tokens: int


@dataclass(frozen=True)
class SegmentSize:
    """The size and place of one segment, with a preview of its text."""

    segment_id: str
    episode: int
    line: int
    kind: str
    tool: str | None
    tokens: int
    preview: str


@dataclass(frozen=True)
class Repeat(SegmentSize):
    """A segment whose lines make up at least half of later ones."""

    repeated_in: list[str]
    repeated_tokens: int
    """The later segments' tokens, in proportion to the characters that they repeat."""


@dataclass(frozen=True)
class Growth:
    """The history at the end of a step, as if nothing had been compacted. Step 0 is the first prompt."""

    episode: int
    step: int
    tokens: int


@dataclass(frozen=True)
class HarnessCompaction:
    """A place where the client replaced the history with its own summary, and the sizes around it."""

    episode: int
    line: int
    step: int
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Inventory:
    """Where a trace's tokens are. Growth and compactions are in order, and the other lists largest first."""

    total: Total
    episodes: list[EpisodeSize]
    kinds: list[KindSize]
    tools: list[ToolSize]
    segments: list[SegmentSize]
    repeats: list[Repeat]
    growth: list[Growth]
    compactions: list[HarnessCompaction]
    repeated_tokens: int
    """Of all repeats, listed or not."""
    tokenizer: str
    """How tokens were counted, in words."""
    charges: list[Charge]
    """What each request cost. It is empty unless the trace records usage."""

    @property
    def costs(self) -> list[Cost]:
        """Return the charges summed by model and part."""
        return costs(self.charges)


def take_inventory(
    trace: ParsedTrace, tokenizer: Tokenizer, top: int | None = None, prices: Prices | None = None
) -> Inventory:
    """Return where the trace's tokens are, listing at most `top` segments and `top` repeats.

    It counts as compaction does: a harness's summary of records still in the file is only in `current_tokens`.
    """
    trace.count(tokenizer)
    episodes, sizes, growth, compactions = [], [], [], []
    repeats: list[Repeat] = []
    current = Counter[str]()
    for number, episode in enumerate(trace.episodes, 1):
        segments = episode.thread.segments
        context, found = _context_and_compactions(number, episode, trace.format, tokenizer)
        line = episode.all_records[0].line if episode.all_records else 1
        episodes.append(EpisodeSize(number, line, len(episode.thread.steps), _total_tokens(segments), context.total()))
        current += context
        compactions += found
        sizes += [_segment_size(number, segment) for segment in segments]
        repeats += _find_repeats(number, segments)
        ends = dict(zip((s.turn for s in segments), accumulate(s.tokens for s in segments), strict=True))
        growth += [Growth(number, step, tokens) for step, tokens in ends.items()]
    total = Total(
        trace=trace.name,
        format=trace.format.name,
        model=trace.model,
        tokenizer=tokenizer.name,
        estimated=tokenizer.ratio != 1,
        episodes=len(episodes),
        steps=sum(episode.steps for episode in episodes),
        segments=len(sizes),
        tokens=sum(episode.tokens for episode in episodes),
        current_tokens=current.total(),
    )
    return Inventory(
        total,
        sorted(episodes, key=lambda row: -row.tokens),
        sorted(_sizes_by_kind(trace.segments, current), key=lambda row: -row.tokens),
        sorted(_sizes_by_tool(trace.segments), key=lambda row: -row.call_tokens - row.result_tokens),
        sorted(sizes, key=lambda row: -row.tokens)[:top],
        sorted(repeats, key=lambda row: -row.repeated_tokens)[:top],
        growth,
        compactions,
        sum(repeat.repeated_tokens for repeat in repeats),
        tokenizer.label,
        list(charges_of(trace, prices or Prices())),
    )


def current_context(trace: ParsedTrace, tokenizer: Tokenizer) -> Counter[str]:
    """Return the tokens, by kind, that the client now sends of a counted session: its last summary and what follows."""
    return _context_and_compactions(1, trace.episodes[0], trace.format, tokenizer)[0]


def _total_tokens(segments: Sequence[Segment]) -> int:
    """Return the sum of the segments' tokens."""
    return sum(segment.tokens for segment in segments)


def _sizes_by_kind(segments: list[Segment], current: Counter[str]) -> Iterator[KindSize]:
    """Yield the size of each kind of segment. `current` has the tokens by kind that the client still sends."""
    for kind in dict.fromkeys([*(segment.kind for segment in segments), *current]):
        own = [segment for segment in segments if segment.kind == kind]
        yield KindSize(kind, len(own), _total_tokens(own), current[kind])


def _sizes_by_tool(segments: list[Segment]) -> Iterator[ToolSize]:
    """Yield, for each tool, how often it was called and how many tokens its calls and results take."""
    uses: dict[str, dict[str, list[Segment]]] = {}
    for segment in segments:
        if segment.kind in ("call", "result"):
            uses.setdefault(segment.tool_name, {"call": [], "result": []})[segment.kind].append(segment)
    for tool, use in uses.items():  # some logs hold a call and its result as one segment
        yield ToolSize(
            tool or None, max(map(len, use.values())), _total_tokens(use["call"]), _total_tokens(use["result"])
        )


def _segment_size(episode: int, segment: Segment) -> SegmentSize:
    """Return a segment's row in the inventory. A result's preview shows the arguments of its call."""
    arguments = segment.arguments or (segment.partner and segment.partner.arguments)
    text = " ".join(text[: 16 * _PREVIEW_LENGTH] for _, text in strings(arguments)) or segment.text
    preview = " ".join(mask(text[: 16 * _PREVIEW_LENGTH]).split())[:_PREVIEW_LENGTH]
    tool = segment.tool_name or None
    return SegmentSize(segment.id, episode, segment.record.line, segment.kind, tool, segment.tokens, preview)


def _find_repeats(episode: int, segments: list[Segment]) -> Iterator[Repeat]:
    """Yield each segment whose lines make up at least half of some later segment."""
    first_seen: dict[str, Segment] = {}
    copies: dict[Segment, dict[str, int]] = {}
    for segment in segments:
        characters = Counter[Segment]()
        for line in map(str.strip, segment.text.splitlines()):
            if len(line) >= _MIN_REPEATED_LINE:
                characters[first_seen.setdefault(line, segment)] += len(line)
        new = characters.pop(segment, 0)
        if (old := characters.total()) and old >= new:
            source = characters.most_common(1)[0][0]
            copies.setdefault(source, {})[segment.id] = (segment.tokens - segment.overhead) * old // (old + new)
    for source, later in copies.items():
        yield Repeat(
            **vars(_segment_size(episode, source)), repeated_in=list(later), repeated_tokens=sum(later.values())
        )


def _context_and_compactions(
    number: int, episode: Episode, format: Format, tokenizer: Tokenizer
) -> tuple[Counter[str], list[HarnessCompaction]]:
    """Return the tokens by kind in the client's context at the episode's end, and the client's own compactions."""
    context = Counter[str]()
    found: list[HarnessCompaction] = []
    step = 0
    for record in episode.all_records:
        if record.is_compaction_boundary and (record.is_superseded or not record.drop_reason):
            before, context = context.total(), Counter({kind: context[kind] for kind in _RESENT})
            found.append(HarnessCompaction(number, record.line, step, before, context.total()))
        for segment in record.segments:
            context[segment.kind] += segment.tokens
            step = segment.turn
        summary = _total_tokens([segment for segment in record.segments if segment.source == "summary"])
        if record.is_superseded:
            summary = sum(measure(tokenizer, format.segments(Record(record.number, record.path, record.value))))
            context["summary"] += summary
        if summary and found and found[-1].step == step:
            last = found.pop()
            found.append(HarnessCompaction(number, last.line, step, last.tokens_before, last.tokens_after + summary))
    return +context, found
