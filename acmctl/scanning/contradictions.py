"""The detector of contradictions, for scans and audits: statements for one reader that cannot both be true."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.scanning.judges import resolve_judge
from acmctl.scanning.judges.protocol import NamedJudge, TextPair, Verdict
from acmctl.scanning.judges.verdicts import OnProgress, sound_verdicts
from acmctl.scanning.memories import Memory
from acmctl.scanning.pairs import pick_pairs
from acmctl.scanning.rules_files import is_rules_file
from acmctl.signals.rules import announces_bans, announces_rules, opens_firmly, rule_key

_UNDATED = datetime.min.replace(tzinfo=UTC)
_SHOWN = 140  # characters of a statement


class Question(NamedTuple):
    """Two memories that may contradict each other, and the texts that a judge sees of them."""

    older: Memory
    newer: Memory
    texts: TextPair

    @property
    def is_between_files(self) -> bool:
        """True if each stands in a file of its own, which makes a contradiction an error and not a note."""
        return bool(self.older.file and self.newer.file) and self.older.file != self.newer.file


def contradictions(
    groups: Sequence[Sequence[Memory]],
    judge: NamedJudge,
    warn: Callable[[str], object] | None = None,
    progress: OnProgress | None = None,
) -> Iterator[Finding]:
    """Yield a finding for each contradiction within a group, which is a project's files or a store.

    Where the judge is not asked about rules files, `rules` stands in for it. A `JudgeError` comes after all findings.
    """
    if not judge.reads_rules_files:
        rules = resolve_judge("rules")
        for question, verdict in find_contradictions([group for group in groups if any(map(_is_rule, group))], rules):
            if _is_rule(question.older) or _is_rule(question.newer):
                yield _finding(question, verdict, rules.name)
    for question, verdict in find_contradictions(groups, judge, warn, progress):
        yield _finding(question, verdict, judge.name)


def find_contradictions(
    groups: Sequence[Sequence[Memory]],
    judge: NamedJudge,
    warn: Callable[[str], object] | None = None,
    progress: OnProgress | None = None,
) -> Iterator[tuple[Question, Verdict]]:
    """Yield each pair within a group that the judge finds to contradict, with its verdict."""
    questions = questions_for(groups, judge, warn)
    texts = [question.texts for question in questions]
    for index, verdict in sound_verdicts(judge, texts, progress if judge.by_meaning else None):
        if verdict.contradicts:
            yield questions[index], verdict


def questions_for(
    groups: Sequence[Sequence[Memory]], judge: NamedJudge, warn: Callable[[str], object] | None = None
) -> list[Question]:
    """Return the pairs within each group that are worth asking the judge about. What is said twice is asked once."""
    places: dict[tuple[Hashable, str], list[Memory]] = defaultdict(list)
    sections = {(memory.file, memory.context) for group in groups for memory in group}
    for number, group in enumerate(groups):
        for memory in sorted(group, key=lambda memory: memory.at or _UNDATED):
            if judge.reads_rules_files or not _is_rule(memory):
                places[(number, memory.audience), rule_key(_meaning(memory))].append(memory)
    said = sorted(
        ((scope, _current(copies)) for (scope, _), copies in places.items()),
        key=lambda item: item[1][0].at or _UNDATED,
    )
    picked = pick_pairs([_meaning(copies[0]) for _, copies in said], [scope for scope, _ in said], judge, warn)
    pairs = [_closest(said[one][1], said[other][1]) for one, other in picked]
    return [Question(*pair, _texts(*pair, sections)) for pair in pairs]


def _is_rule(memory: Memory) -> bool:
    """True if a person wrote it in a rules file, and false for an agent's notes and the records of a store."""
    return memory.author == "user" and is_rules_file(memory.file)


def _current(copies: list[Memory]) -> list[Memory]:
    """Return the copies that count. Of dated ones that is each file's newest, since a fact may have come back."""
    return list({copy.file: copy for copy in copies}.values()) if copies[-1].at else copies


def _closest(ones: Sequence[Memory], others: Sequence[Memory]) -> tuple[Memory, Memory]:
    """Two files that both hold both statements do not disagree with each other."""
    by_file = {other.file: other for other in others}
    return next(((one, by_file[one.file]) for one in ones if one.file in by_file), (ones[0], others[0]))


def _meaning(memory: Memory) -> str:
    """An item under "Never" is a ban."""
    return f"Never: {memory.text}" if _lists_bans(memory.context) and not opens_firmly(memory.text) else memory.text


@lru_cache(maxsize=4096)
def _lists_bans(context: str) -> bool:
    return any(map(announces_bans, context.split(": ")))


@lru_cache(maxsize=4096)
def _may_name_a_subject(context: str) -> bool:
    """False for no heading, and for one such as "Conventions"."""
    return bool(context) and not announces_rules(context)


def _texts(older: Memory, newer: Memory, sections: set[tuple[str, str]]) -> TextPair:
    """Headings count where one file has both, since then they may tell two subjects apart."""
    apart = (older.file, newer.context) in sections or (newer.file, older.context) in sections
    general = not (_may_name_a_subject(older.context) and _may_name_a_subject(newer.context))
    if older.context == newer.context or general or not apart:
        return TextPair(_meaning(older), _meaning(newer))
    return TextPair(f"For {older.context}: {_meaning(older)}", f"For {newer.context}: {_meaning(newer)}")


def _finding(question: Question, verdict: Verdict, judge: str) -> Finding:
    older, newer = question.older, question.newer
    dated = older.at and newer.at and older.at < newer.at
    where = f"{newer.file}:{newer.line}" if newer.id is None else f"{newer.id}"
    when = f" of {newer.at:%Y-%m-%d}" if newer.at else ""
    first, second = _shown(older, verdict.older_quote), _shown(newer, verdict.newer_quote)
    return Finding(
        "contradiction",
        older.file,
        older.line,
        f"{first} {'is outdated by' if dated else 'contradicts'} {where}{when}",
        "error" if question.is_between_files else "note",
        f"{second} ({': '.join(filter(None, (judge, verdict.reason)))})",
        ids=tuple(one.id for one in (older, newer) if one.id is not None),
    )


def _shown(memory: Memory, quote: str) -> str:
    text = " ".join(mask(_meaning(memory)).split())
    if len(text) > _SHOWN:
        text = quote or text
    return f'"{text}"' if len(text) <= _SHOWN else f'"{text[: _SHOWN - 1]}…"'
