"""Lines of memory as the checks see them, and whether a line says that a name exists."""

import bisect
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.history import UNCOMMITTED, Commit
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.checkout.writings import writings
from acmctl.scanning.memories import MemoryFile, MemoryLine

LONGEST_LINE = 4000  # characters; a longer one is data

_SPAN = re.compile(r"`([^`]+)`")
_URL = re.compile(r"\b[a-z]{2,10}://[^\s`)]+")
_NAME = re.compile(r"`[^`]*`|(?<![\w.-])[\w.-]*\w[/._-]\w[\w./-]*\w")
_CLAUSE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;]\**\s+")
_PAST = re.compile(
    r"(?i)\b(?:no longer|(?:was|were|been|got) (?:\w+ly |all |since )?(?:removed|deleted|renamed|moved|replaced|"
    r"dropped|retired|merged|split)|(?:is|are|now) (?:removed|deleted|retired|gone|obsolete)|"
    r"(?:removed|deleted|dropped|retired) (?:in|on|with|since)|(?:does|do) ?n[o']t exist)\b|"
    r"\((?:removed|deleted|gone)\b|~~|삭제|제거|已删除|已移除"
)
_PAST_BEFORE = re.compile(
    r"(?i)(?:\b(?:formerly|former|previously|used to|(?:renamed|moved|migrated|extracted|ported|split) (?:\w+ )?from|"
    r"replace[sd](?! by| with)|supersede[sd](?! by)|old|removed|deleted|dropped|retired|there is no|"
    r"falls? back to|"
    r"re-?(?:introduce|add|create))\b|\(was\b)(?:(?! (?:to|into|now|by|with) )[^():—→]){0,60}:?\W*$"
)
_PAST_SOURCE = re.compile(
    r"(?i)\b(?:was|were|been) (?:\w+ly )?(?:\w+ed|built|written|done|made|taken|drawn) "
    r"(?:(?:based )?on|from|following|according to|per)(?: the)?\W*$"
)
"""Finished work stays based on its source, whatever became of that."""
_PAST_AFTER = re.compile(r"(?i)\W*(?:is |are )?(?:(?:renamed|moved) to|(?:replaced|superseded) (?:by|with)|became)\b")
_SUCCESSOR = re.compile(r"(?i)\b(?:(?:renamed|moved|merged|split) (?:in)?to|replaced (?:by|with)|now in|use)\W*$")
_PAST_SECTION = re.compile(
    r"(?i)\b(?:change ?log|recent (?:changes|updates)|release notes|removed|deleted|completed|(?:version|project) "
    r"history|migration (?:notes|history))\b|^history$|\b20\d\d-\d\d-\d\d\b"
)
_BAN = re.compile(
    r"(?i)(?:(?:\b(?:never|not|don't|avoid|no)\**(?: (?:use|using|call|run|add|create|commit|import))?|"
    r"\b(?:instead of|rather than)(?: \w+ing)?)(?: the| an?| any)?[\s*`_,/]*(?:or[\s`_]*)?|❌.*)$"
)
_LABEL = re.compile(
    r"(?i)[\W\d]*(?:removed|deleted|dropped|retired|obsolete|before|old|avoid|bad|wrong|incorrect|don't|never|not)"
    r"(?: \w+)?\**(?: *\([^)]*\))?\**:"
)
"""A line that opens with such a label, as in "Avoid:" or "Removed (in 2.0):", says it of every name that follows."""
_MAKING = re.compile(r"(?i)\b(?:create|name)\b")
_NEGATION = re.compile(r"(?i)\b(?:never|not|no|avoid|instead of|rather than)\b|n['\u2019]t\b")
_PLACEHOLDER = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:foo|bar|my|your|some|specific|xxx+|example|(?:file)?name|path|file|feature|new|x)"
    r"(?![a-z])"
)
_EXAMPLE = re.compile(r"(?i)\b(?:examples?|e\.g|such as|like|naming)\b")
_NAMING_STYLE = re.compile(r"(?i)(?:\b|_)(?:snake|camel|pascal|kebab)[ _-]?case\b")
_UNSURE = re.compile(
    r"(?i)\b(?:creat|generat|writ|delet|remov|renam|mov|ignor|output|example|e\.g|such as|like\b|if\b|optional|"
    r"add|new\b|never|not\b|n't|legacy|old\b|deprecated|planned|todo|will\b|would|upstream|repo(?:sitory)?\b)"
)


@dataclass(frozen=True)
class MemoryPassage:
    """A line of memory, with where and when it was written."""

    line: MemoryLine
    file: str
    """As findings show it."""
    changed_at: float
    """The time of writing, where git does not know it."""
    path: str | None = None
    """The file's path in the checkout, if it lies there."""
    committed_after: float | None = None
    """If given, only a removal that was committed after this time counts against the line."""

    @property
    def folders(self) -> list[str]:
        """Where a relative name may start: the file's folder, and each one above it up to the root."""
        parts = (self.path or "").split("/")[:-1]
        return [posixpath.join("", *parts[:depth]) for depth in range(len(parts), -1, -1)]

    @property
    def text(self) -> str:
        """The line, with URLs blanked."""
        return _URL.sub(lambda url: " " * len(url[0]), self.line.text)

    @property
    def code(self) -> list[str]:
        """What the line sets as code."""
        return [self.text] if self.line.block == "code" else _SPAN.findall(self.text)

    def writings(self, name: str, checkout: CheckoutTree) -> list[Commit]:
        """The commits at which the line was written with the name in it, the oldest first."""
        return self.committed_writings(name, checkout) or list(filter(None, [checkout.history.at(self.changed_at)]))

    def committed_writings(self, name: str, checkout: CheckoutTree) -> list[Commit]:
        """Return the commits that wrote the line. There are none for a line that git does not know."""
        return writings(checkout.history, self.path, name, self.line.text) if self.path else []

    def ended(
        self, name: str, checkout: CheckoutTree, holds: Callable[[CheckoutTree], bool], *pathspecs: str
    ) -> Commit | None:
        """Return the commit that ended a claim which is false now. None if it was not true when the line was written.

        `name` stands in the line, `holds` says whether the claim is true of a tree, and the files that `pathspecs`
        match decide it.
        """
        writings = self.writings(name, checkout)
        start = next((one for one in (*writings[-1:], *writings[:1]) if holds(checkout.at(one))), None)
        if start is None or checkout.history.head is None:
            return None
        if holds(checkout.at(checkout.history.head)):
            cause = UNCOMMITTED
        else:
            changes = checkout.history.changes(start, pathspecs) or [checkout.history.head]
            cause = changes[
                bisect.bisect(changes, False, hi=len(changes) - 1, key=lambda one: not holds(checkout.at(one)))
            ]
        return cause if self.is_outdated_by(cause) else None

    def is_outdated_by(self, removal: Commit) -> bool:
        return self.committed_after is None or (bool(removal.id) and removal.time > self.committed_after)

    def disowns(self, name: str) -> bool:
        """True if the line speaks of the name as past, or forbids it."""
        before, after = self._around(name)
        told = _PAST.search(f"{before} _ {after}") and not _SUCCESSOR.search(before)
        lead = _CLAUSE_END.split(self._lead)[-1]
        led = _PAST.search(lead) or _PAST_BEFORE.search(lead) or _BAN.search(lead.rstrip(":*"))
        near = _PAST_AFTER.match(after) or any(sign.search(before) for sign in (_PAST_BEFORE, _PAST_SOURCE, _BAN))
        labelled = _LABEL.match(self.line.paragraph or self.line.text)
        return bool(told or led or near or labelled or any(map(_PAST_SECTION.search, self.line.headings[1:])))

    def illustrates(self, name: str) -> bool:
        """True if the name is given as an example, or to show a style of naming."""
        return bool(_EXAMPLE.search(self._around(name)[0]) or _NAMING_STYLE.search(self.text.partition(name)[0]))

    @property
    def shows_example(self) -> bool:
        """True in a listing of code that is introduced as an example."""
        introduction = " ".join((*self.line.headings[-1:], self._lead))
        return self.line.block == "code" and bool(_EXAMPLE.search(introduction))

    def asserts(self, name: str) -> bool:
        """True if the name is plainly meant to exist: it is no example, plan or product."""
        words = " ".join((*self._around(name), self._lead))
        return not (self.disowns(name) or is_placeholder(name) or self.illustrates(name) or _UNSURE.search(words))

    def proposes(self, name: str) -> bool:
        """True if the line gives the name as an example, or tells the reader to make something of that name."""
        return self.illustrates(name) or bool(_MAKING.search(self._around(name)[0]))

    def negates(self, name: str) -> bool:
        """True if the name follows a negation in its sentence, or in the line that introduces its list."""
        return bool(_NEGATION.search(f"{_CLAUSE_END.split(self._lead)[-1]} {self._around(name)[0]}"))

    def stale(
        self,
        type: Literal["missing", "outdated"],
        subject: str,
        message: str,
        evidence: str,
        cause: Commit,
        replacement: str | None = None,
    ) -> Finding:
        """Return the error for a claim that `cause` ended."""
        place = self.file, self.line.number
        return Finding(type, *place, message, "error", evidence, subject, (), replacement, cause=cause.id or None)

    def missing(
        self, name: str, message: str, evidence: str, level: Literal["error", "note"], replacement: str | None = None
    ) -> Finding:
        return Finding("missing", self.file, self.line.number, message, level, evidence, name, (), replacement)

    @property
    def _lead(self) -> str:
        return _NAME.sub("_", self.line.lead[-400:])

    def _around(self, name: str) -> tuple[str, str]:
        """The words of the name's sentence, before and after it. Other names are blanked, for they hold words too."""
        line, paragraph = self.line.text.strip(), self.line.paragraph
        start = max(paragraph.find(line), 0)
        text = paragraph if name in paragraph else line
        whole = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        at = found.start() if (found := whole.search(text, start) or whole.search(text)) else 0
        before, after = text[max(at - 400, 0) : at], text[at + len(name) : at + 400]
        if text[:at].count("`") % 2:
            before, after = before.rpartition("`")[0], after.partition("`")[2]
        return _CLAUSE_END.split(_NAME.sub("_", before))[-1], _CLAUSE_END.split(_NAME.sub("_", after))[0]


def passages_of(file: MemoryFile, checkout: CheckoutTree) -> Iterator[MemoryPassage]:
    path, changed_at = checkout.relative(file.path), file.path.stat().st_mtime
    return (MemoryPassage(line, file.name, changed_at, path) for line in file.lines if len(line.text) <= LONGEST_LINE)


def is_placeholder(name: str) -> bool:
    """True if the name reads like one that was made up for an example."""
    return bool(_PLACEHOLDER.search(name))


def unproved(checkout: CheckoutTree) -> str:
    """The evidence of a note: why git does not show the name."""
    if checkout.history.failure:
        return checkout.history.failure
    if checkout.history.shallow:
        return "the clone is shallow, which hides its history"
    return "git does not show that it ever existed" if checkout.has_git else "there is no git history"
