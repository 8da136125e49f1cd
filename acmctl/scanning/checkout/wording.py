"""Tells from the words around a name whether a line of memory claims that the name exists."""

import re
from dataclasses import dataclass

from acmctl.scanning.checkout.words import whole_word
from acmctl.scanning.memories import MemoryLine

_CODE_SPAN = re.compile(r"`([^`]+)`")
URL = re.compile(r"\b[a-z]{2,10}://[^\s`)]+")
_NAME = re.compile(r"`[^`]*`|(?<![\w.-])[\w.-]*\w[/._-]\w[\w./-]*\w")
_CLAUSE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;]\**\s+")
_SAYS_REMOVED = re.compile(
    r"(?i)\b(?:no longer|(?:was|were|been|got) (?:\w+ly |all |since )?(?:removed|deleted|renamed|moved|replaced|"
    r"dropped|retired|merged|split)|(?:is|are|now) (?:removed|deleted|retired|gone|obsolete)|"
    r"(?:removed|deleted|dropped|retired) (?:in|on|with|since)|(?:does|do) ?n[o']t exist)\b|"
    r"\((?:removed|deleted|gone)\b|~~|삭제|제거|已删除|已移除"
)
"""Wording anywhere in a sentence that says something is gone, such as "no longer" or "was renamed"."""
_PAST_BEFORE_NAME = re.compile(
    r"(?i)(?:\b(?:formerly|former|previously|used to|(?:renamed|moved|migrated|extracted|ported|split) (?:\w+ )?from|"
    r"replace[sd](?! by| with)|supersede[sd](?! by)|old|removed|deleted|dropped|retired|there is no|"
    r"falls? back to|"
    r"re-?(?:introduce|add|create))\b|\(was\b)(?:(?! (?:to|into|now|by|with) )[^():—→]){0,60}:?\W*$"
)
"""Wording before a name that marks it as the old one, such as "formerly" or "moved from"."""
_PAST_SOURCE = re.compile(
    r"(?i)\b(?:was|were|been) (?:\w+ly )?(?:\w+ed|built|written|done|made|taken|drawn) "
    r"(?:(?:based )?on|from|following|according to|per)(?: the)?\W*$"
)
"""Wording such as "was ported from". Finished work stays based on its source, even when the source is gone."""
_PAST_AFTER_NAME = re.compile(
    r"(?i)\W*(?:is |are )?(?:(?:renamed|moved) to|(?:replaced|superseded) (?:by|with)|became)\b"
)
"""Wording after a name that marks it as the old one, such as "renamed to"."""
_NEW_BEFORE_NAME = re.compile(r"(?i)\b(?:(?:renamed|moved|merged|split) (?:in)?to|replaced (?:by|with)|now in|use)\W*$")
"""Wording before a name that marks it as the new one, such as "replaced by"."""
_HISTORY_HEADING = re.compile(
    r"(?i)\b(?:change ?log|recent (?:changes|updates)|release notes|removed|deleted|completed|(?:version|project) "
    r"history|migration (?:notes|history))\b|^history$|\b20\d\d-\d\d-\d\d\b"
)
_BAN_BEFORE_NAME = re.compile(
    r"(?i)(?:(?:\b(?:never|not|don't|avoid|no)\**(?: (?:use|using|call|run|add|create|commit|import))?|"
    r"\b(?:instead of|rather than)(?: \w+ing)?)(?: the| an?| any)?[\s*`_,/]*(?:or[\s`_]*)?|❌.*)$"
)
_PAST_OR_BAN_LABEL = re.compile(
    r"(?i)[\W\d]*(?:removed|deleted|dropped|retired|obsolete|before|old|avoid|bad|wrong|incorrect|don't|never|not)"
    r"(?: \w+)?\**(?: *\([^)]*\))?\**:"
)
"""A line that opens with such a label, as in "Avoid:" or "Removed (in 2.0):", says it of every name that follows."""
_CREATE_OR_NAME = re.compile(r"(?i)\b(?:create|name)\b")
_NEGATION = re.compile(r"(?i)\b(?:never|not|no|avoid|instead of|rather than)\b|n['\u2019]t\b")
_PLACEHOLDER = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:foo|bar|my|your|some|specific|xxx+|example|(?:file)?name|path|file|feature|new|x)"
    r"(?![a-z])"
)
_EXAMPLE = re.compile(r"(?i)\b(?:examples?|e\.g|such as|like|naming)\b")
_NAMING_STYLE = re.compile(r"(?i)(?:\b|_)(?:snake|camel|pascal|kebab)[ _-]?case\b")
_MAY_NOT_EXIST = re.compile(
    r"(?i)\b(?:creat|generat|writ|delet|remov|renam|mov|ignor|output|example|e\.g|such as|like\b|if\b|optional|"
    r"add|new\b|never|not\b|n't|legacy|old\b|deprecated|planned|todo|will\b|would|upstream|repo(?:sitory)?\b)"
)
"""Words which suggest that a name is planned, optional, generated or part of another project."""


@dataclass(frozen=True)
class LineWording:
    """One line of memory, which can be asked how it speaks of a name: as present, past, banned or an example."""

    parsed: MemoryLine

    @property
    def in_code_block(self) -> bool:
        """True if the line is in a code block."""
        return self.parsed.block == "code"

    @property
    def text(self) -> str:
        """The text of the line, with each URL replaced by spaces."""
        return URL.sub(lambda url: " " * len(url[0]), self.parsed.text)

    @property
    def code_spans(self) -> list[str]:
        """The parts of the line that are code: all of it in a code block, or else what is in backticks."""
        return [self.text] if self.in_code_block else _CODE_SPAN.findall(self.text)

    def calls_past_or_banned(self, name: str) -> bool:
        """Return True if the line says that the name belongs to the past, or forbids using it.

        Such a line, as in "`x` was removed" or "never use `x`", does not claim that the name exists.
        """
        before, after = self._words_around(name)
        lead = _CLAUSE_END.split(self._introduction)[-1]
        in_sentence = _SAYS_REMOVED.search(f"{before} _ {after}") and not _NEW_BEFORE_NAME.search(before)
        in_introduction = (
            _SAYS_REMOVED.search(lead) or _PAST_BEFORE_NAME.search(lead) or _BAN_BEFORE_NAME.search(lead.rstrip(":*"))
        )
        beside_name = _PAST_AFTER_NAME.match(after) or any(
            pattern.search(before) for pattern in (_PAST_BEFORE_NAME, _PAST_SOURCE, _BAN_BEFORE_NAME)
        )
        in_label = _PAST_OR_BAN_LABEL.match(self.parsed.paragraph or self.parsed.text)
        in_heading = any(map(_HISTORY_HEADING.search, self.parsed.headings[1:]))
        return bool(in_sentence or in_introduction or beside_name or in_label or in_heading)

    def gives_as_example(self, name: str) -> bool:
        """Return True if the line gives the name as an example, or to show a style of naming."""
        return bool(_EXAMPLE.search(self._words_around(name)[0]) or _NAMING_STYLE.search(self.text.partition(name)[0]))

    @property
    def is_in_example_block(self) -> bool:
        """True if the line is in a code block that its heading or introduction calls an example."""
        introduction = " ".join((*self.parsed.headings[-1:], self._introduction))
        return self.in_code_block and bool(_EXAMPLE.search(introduction))

    def claims_exists(self, name: str) -> bool:
        """Return True if the line plainly says that the name exists, and not as an example, a plan or an output."""
        words = " ".join((*self._words_around(name), self._introduction))
        return not (
            self.calls_past_or_banned(name)
            or _is_placeholder(name)
            or self.gives_as_example(name)
            or _MAY_NOT_EXIST.search(words)
        )

    def suggests_as_name(self, name: str) -> bool:
        """Return True if the line gives the name as an example, or tells the reader to make something of that name."""
        return self.gives_as_example(name) or bool(_CREATE_OR_NAME.search(self._words_around(name)[0]))

    def negates(self, name: str) -> bool:
        """Return True if the name follows a negation in its sentence, or in the line that introduces its list."""
        return bool(_NEGATION.search(f"{_CLAUSE_END.split(self._introduction)[-1]} {self._words_around(name)[0]}"))

    @property
    def _introduction(self) -> str:
        """The end of the text that introduces the line's list or code block, with names and code replaced by `_`."""
        return _NAME.sub("_", self.parsed.lead[-400:])

    def _words_around(self, name: str) -> tuple[str, str]:
        """Return the words before the name and those after it, within its sentence.

        Other names and code are replaced by `_`, so that a file such as `old.py` is not read as the word "old".
        """
        line, paragraph = self.parsed.text.strip(), self.parsed.paragraph
        start = max(paragraph.find(line), 0)
        text = paragraph if name in paragraph else line
        whole = whole_word(name)
        at = found.start() if (found := whole.search(text, start) or whole.search(text)) else 0
        before, after = text[max(at - 400, 0) : at], text[at + len(name) : at + 400]
        if text[:at].count("`") % 2:
            before, after = before.rpartition("`")[0], after.partition("`")[2]
        return _CLAUSE_END.split(_NAME.sub("_", before))[-1], _CLAUSE_END.split(_NAME.sub("_", after))[0]


def _is_placeholder(name: str) -> bool:
    """Return True if the name looks made up for an example, as `my_feature` does."""
    return bool(_PLACEHOLDER.search(name))
