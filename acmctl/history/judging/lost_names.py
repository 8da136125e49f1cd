"""Finds the paths and symbols that a passage names, and that the repository has lost since it was said."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from acmctl.base.secrets import mask
from acmctl.history.passages import Passage, StoredExchange
from acmctl.scanning.checkout import CheckoutTree, ScannedLine
from acmctl.scanning.checkout.paths import stale_paths
from acmctl.scanning.checkout.symbols import stale_symbols
from acmctl.scanning.lines import read_lines
from acmctl.scanning.memories import MemoryLine

# Work is reported before it is committed, so the time alone does not tell a removal's report from an older mention.
_TELLS_OF_REMOVAL = re.compile(
    r"(?i)\b(?:remov|delet|renam|replac|drop|mov(?:e|ing)|split|merg|fold|inlin|extract|consolidat|collaps|migrat|"
    r"supersed|eliminat|retir|deprecat|relocat|swap|switch|strip|kill|rid\b|rm\b|mv\b|gone\b|dead\b|unused|old\b|"
    r"no longer|no more|instead of|became|becomes|formerly|previously|was `|now (?:lives|in|called|named))|→|->|=>"
)


def proofs_against(passages: Sequence[tuple[StoredExchange, Passage]], root: Path) -> list[str]:
    """Return, for each passage, git's proof that a path or symbol in it has gone since, or else an empty text."""
    checkout = CheckoutTree(root)
    told = {exchange: _lines_of(exchange) for exchange in dict.fromkeys(exchange for exchange, _ in passages)}
    lines = [
        ScannedLine(line, str(number), passage.at.timestamp(), committed_after=exchange.time)
        for number, (exchange, passage) in enumerate(passages)
        for line in told[exchange][passage]
        if passage.at
    ]
    proofs = [(finding, finding.evidence) for finding in stale_paths(lines, checkout)]  # it names the path already
    proofs += [(finding, f"{finding.message}: {finding.evidence}") for finding in stale_symbols(lines, checkout)]
    lost: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for finding, proof in proofs:
        number, name = int(finding.file), finding.subject or ""
        said = (line for some in told[passages[number][0]].values() for line in some)
        if finding.level == "error" and not any(_reports_removal(line, name) for line in said):
            lost[number].setdefault(name, proof)
    return [_proof(lost[number]) for number in range(len(passages))]


def _lines_of(exchange: StoredExchange) -> dict[Passage, list[MemoryLine]]:
    """Return each passage's lines. They are read together, so that a list keeps the line which introduces it."""
    owners = [passage for passage in exchange.passages for _ in range(passage.text.count("\n") + 2)]
    text = "\n\n".join(passage.text for passage in exchange.passages).replace("\r", " ")
    text = text.replace(f"{exchange.session.folder}/", "") if exchange.session.folder else text
    lines: dict[Passage, list[MemoryLine]] = {passage: [] for passage in exchange.passages}
    for line in read_lines(text):
        lines[owners[line.number - 1]].append(replace(line, headings=line.headings[-1:]))
    return lines


def _reports_removal(line: MemoryLine, name: str) -> bool:
    """Return True if a line names something and itself says that it was removed, renamed or moved."""
    return name in line.text and any(map(_TELLS_OF_REMOVAL.search, _context(line, name)))


def _context(line: MemoryLine, name: str) -> Iterator[str]:
    """Yield a line, the line that introduces its list, and its headings, each without the name."""
    yield from (text.replace(name, " ") for text in (line.text, line.lead, *line.headings))


def _proof(lost: dict[str, str]) -> str:
    """Return the evidence for the first lost name and a list of the others, or an empty text if none is lost."""
    if not lost:
        return ""
    (_, proof), *others = lost.items()
    also = f". Also gone: {', '.join(other for other, _ in others[:3])}{', ...' * (len(others) > 3)}" if others else ""
    return mask(proof + also).encode(errors="replace").decode()
