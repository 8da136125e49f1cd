"""Finds pairs of statements that apply to the same reader and cannot both be true, for scans and audits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.scanning.judges import resolve_judge
from acmctl.scanning.judges.protocol import NamedJudge, TextPair, Verdict
from acmctl.scanning.judges.verdicts import OnProgress, usable_verdicts
from acmctl.scanning.memories import Memory, by_date
from acmctl.scanning.pairs import pick_pairs
from acmctl.scanning.rules_files import is_rules_file
from acmctl.signals.rules import announces_bans, announces_rules, opens_firmly, rule_key

_MAX_QUOTE_LENGTH = 140  # characters of a statement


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
    for index, verdict in usable_verdicts(judge, texts, progress if judge.by_meaning else None):
        if verdict.contradicts:
            yield questions[index], verdict


def questions_for(
    groups: Sequence[Sequence[Memory]], judge: NamedJudge, warn: Callable[[str], object] | None = None
) -> list[Question]:
    """Return the pairs within each group that are worth asking the judge about. What is said twice is asked once."""
    places: dict[tuple[Hashable, str], list[Memory]] = defaultdict(list)
    sections = {(memory.file, memory.context) for group in groups for memory in group}
    for number, group in enumerate(groups):
        for memory in sorted(group, key=by_date):
            if judge.reads_rules_files or not _is_rule(memory):
                places[(number, memory.audience), rule_key(_standalone_text(memory))].append(memory)
    said = sorted(
        ((scope, _latest_copies(copies)) for (scope, _), copies in places.items()),
        key=lambda item: by_date(item[1][0]),
    )
    picked = pick_pairs([_standalone_text(copies[0]) for _, copies in said], [scope for scope, _ in said], judge, warn)
    pairs = [_pair_to_compare(said[one][1], said[other][1]) for one, other in picked]
    return [Question(*pair, _texts_for_judge(*pair, sections)) for pair in pairs]


def _is_rule(memory: Memory) -> bool:
    """Return True if a person wrote the memory in a rules file, and False for an agent's note or a store's record."""
    return memory.author == "user" and is_rules_file(memory.file)


def _latest_copies(copies: list[Memory]) -> list[Memory]:
    """Return the newest copy of a repeated statement from each file, or all copies if they have no dates."""
    return list({copy.file: copy for copy in copies}.values()) if copies[-1].at else copies


def _pair_to_compare(ones: Sequence[Memory], others: Sequence[Memory]) -> tuple[Memory, Memory]:
    """Return one copy of each of two statements, from the same file if any file has both.

    Two files that both hold both statements do not disagree with each other.
    """
    by_file = {other.file: other for other in others}
    return next(((one, by_file[one.file]) for one in ones if one.file in by_file), (ones[0], others[0]))


def _standalone_text(memory: Memory) -> str:
    """Return the memory's text, with "Never: " before it if only its heading or introduction makes it a ban."""
    return f"Never: {memory.text}" if _lists_bans(memory.context) and not opens_firmly(memory.text) else memory.text


@lru_cache(maxsize=4096)
def _lists_bans(context: str) -> bool:
    """Return True if a heading or a list's introduction, such as "Never do this", says that its items are forbidden."""
    return any(map(announces_bans, context.split(": ")))


@lru_cache(maxsize=4096)
def _may_name_a_subject(context: str) -> bool:
    """Return True if there is a heading and it is not a general one such as "Conventions"."""
    return bool(context) and not announces_rules(context)


def _texts_for_judge(older: Memory, newer: Memory, sections: set[tuple[str, str]]) -> TextPair:
    """Return the two texts that the judge is shown, each with its heading if the headings may name two subjects.

    That is so only if one file has both headings. `sections` holds every pair of a file and a heading.
    """
    apart = (older.file, newer.context) in sections or (newer.file, older.context) in sections
    general = not (_may_name_a_subject(older.context) and _may_name_a_subject(newer.context))
    if older.context == newer.context or general or not apart:
        return TextPair(_standalone_text(older), _standalone_text(newer))
    return TextPair(
        f"For {older.context}: {_standalone_text(older)}", f"For {newer.context}: {_standalone_text(newer)}"
    )


def _finding(question: Question, verdict: Verdict, judge: str) -> Finding:
    """Return the finding for a pair that the named judge found contradictory. It is placed at the older memory."""
    older, newer = question.older, question.newer
    dated = older.at and newer.at and older.at < newer.at
    where = f"{newer.file}:{newer.line}" if newer.id is None else f"{newer.id}"
    when = f" of {newer.at:%Y-%m-%d}" if newer.at else ""
    first, second = _quoted(older, verdict.older_quote), _quoted(newer, verdict.newer_quote)
    return Finding(
        "contradiction",
        older.file,
        older.line,
        f"{first} {'is outdated by' if dated else 'contradicts'} {where}{when}",
        "error" if question.is_between_files else "note",
        f"{second} ({': '.join(filter(None, (judge, verdict.reason)))})",
        ids=tuple(one.id for one in (older, newer) if one.id is not None),
    )


def _quoted(memory: Memory, quote: str) -> str:
    """Return the memory's text in quotation marks, with secrets masked.

    A long text gives way to the judge's `quote`.
    """
    text = " ".join(mask(_standalone_text(memory)).split())
    if len(text) > _MAX_QUOTE_LENGTH:
        text = quote or text
    return f'"{text}"' if len(text) <= _MAX_QUOTE_LENGTH else f'"{text[: _MAX_QUOTE_LENGTH - 1]}…"'
