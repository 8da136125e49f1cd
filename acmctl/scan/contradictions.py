"""Statements for one reader that cannot both be true."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import UTC, datetime

from acmctl.base.secrets import mask
from acmctl.scan.findings import ScanFinding
from acmctl.scan.judges.protocol import NamedJudge, TextPair, Verdict
from acmctl.scan.judges.verdicts import OnProgress, sound_verdicts
from acmctl.scan.memories import Memory
from acmctl.scan.pairs import pick_pairs
from acmctl.signals.rules import announces_bans, announces_rules, opens_firmly, rule_key

_UNDATED = datetime.min.replace(tzinfo=UTC)
_SHOWN = 140  # characters of a statement


def contradictions(
    groups: Sequence[Sequence[Memory]],
    judge: NamedJudge,
    warn: Callable[[str], object] | None = None,
    progress: OnProgress | None = None,
) -> Iterator[ScanFinding]:
    """Within each group, which is a project's files or a store. A `JudgeError` comes after all that could be found."""
    places: dict[tuple[Hashable, str], list[Memory]] = defaultdict(list)  # what is said twice is asked about once
    sections = {(memory.file, memory.context) for group in groups for memory in group}
    for number, group in enumerate(groups):
        for memory in sorted(group, key=lambda memory: memory.at or _UNDATED):
            places[(number, memory.audience), rule_key(_meaning(memory))].append(memory)
    # A store's newest copy counts, for a fact may have come back.
    said = sorted(
        ((scope, copies[-1:] if copies[-1].at else copies) for (scope, _), copies in places.items()),
        key=lambda item: item[1][0].at or _UNDATED,
    )
    picked = pick_pairs([_meaning(copies[0]) for _, copies in said], [scope for scope, _ in said], judge, warn)
    pairs = [_closest(said[one][1], said[other][1]) for one, other in picked]
    questions = [_question(*pair, sections) for pair in pairs]
    for index, verdict in sound_verdicts(judge, questions, progress if judge.by_meaning else None):
        if verdict.contradicts:
            yield _finding(*pairs[index], verdict, judge.name)


def _closest(ones: Sequence[Memory], others: Sequence[Memory]) -> tuple[Memory, Memory]:
    """Two files that both hold both statements do not disagree with each other."""
    by_file = {other.file: other for other in others}
    return next(((one, by_file[one.file]) for one in ones if one.file in by_file), (ones[0], others[0]))


def _meaning(memory: Memory) -> str:
    """An item under "Never" is a ban."""
    banned = any(map(announces_bans, memory.context.split(": "))) and not opens_firmly(memory.text)
    return f"Never: {memory.text}" if banned else memory.text


def _question(older: Memory, newer: Memory, sections: set[tuple[str, str]]) -> TextPair:
    """Headings count where one file has both, since then they may tell two subjects apart."""
    apart = (older.file, newer.context) in sections or (newer.file, older.context) in sections
    general = not all(one.context and not announces_rules(one.context) for one in (older, newer))
    if older.context == newer.context or general or not apart:
        return TextPair(_meaning(older), _meaning(newer))
    return TextPair(*(f"For {one.context}: {_meaning(one)}" for one in (older, newer)))


def _finding(older: Memory, newer: Memory, verdict: Verdict, judge: str) -> ScanFinding:
    dated = older.at and newer.at and older.at < newer.at
    where = f"{newer.file}:{newer.line}" if newer.id is None else f"{newer.id}"
    when = f" of {newer.at:%Y-%m-%d}" if newer.at else ""
    first, second = _shown(older, verdict.older_quote), _shown(newer, verdict.newer_quote)
    return ScanFinding(
        "contradiction",
        "note" if older.file == newer.file else "error",
        older.file,
        older.line,
        f"{first} {'is outdated by' if dated else 'contradicts'} {where}{when}",
        f"{second} ({': '.join(filter(None, (judge, verdict.reason)))})",
        ids=tuple(one.id for one in (older, newer) if one.id is not None),
    )


def _shown(memory: Memory, quote: str) -> str:
    text = " ".join(mask(_meaning(memory)).split())
    if len(text) > _SHOWN:
        text = quote or text
    return f'"{text}"' if len(text) <= _SHOWN else f'"{text[: _SHOWN - 1]}…"'
