"""The clauses of a typed message that ask for a way of working, and may be rules if they keep coming back."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from acmctl.base.words import telling_words, terms
from acmctl.signals.rules import is_ban, is_for_now
from acmctl.signals.sentences import all_own_sentences, plain

LONGEST_CLAUSE, LONGEST_QUOTE = 160, 300  # characters

_VERBS = (
    "add|address|amend|answer|apply|ask|avoid|base|be|build|bump|call|change|check|clean|close|commit|create|delegate"
    "|delete|deploy|do|document|drop|ensure|fix|follow|format|generate|give|have|ignore|include|install|keep|leave|let"
    "|link|lint|log|make|mark|match|mention|merge|monitor|move|name|open|pin|prefer|publish|pull|push|put|raise|read"
    "|rebase|release|remove|reply|respond|return|reuse|review|run|save|send|set|show|sign|skip|spawn|split|squash"
    "|start|stay|stick|stop|store|switch|sync|tag|test|track|treat|update|use|validate|verify|wait|work|wrap|write"
)
_BAN = r"(?:do not|don'?t|never|no need to|no(?= \w+s\b)|without)\b"
_LEAD_IN = re.compile(
    r"^(?:(?:ok(?:ay)?|yes|yeah|yep|no(?=[,.]| just)|great|good|cool|perfect|thanks|and|also|but|so|then|now|next|just"
    r"|please|pls|btw|maybe|actually|again|first|finally|go ahead|feel free to|remember(?: to)?|keep in mind"
    r"|(?:can|could|would|will|shall) (?:you|we|u)|let'?s|let us|(?:make|be) sure(?: to| that| you| we)?"
    r"|(?:don'?t|do not) forget to|(?:i|we)(?: would|'d)? (?:like|want|need) (?:you )?to"
    r"|why (?:didn'?t|don'?t|did(?= you not)) you(?: not)?|you (?:forgot to|did ?n[o']?t)|i (?:told|asked) you to"
    r"|(?:didn'?t|doesn'?t) [^,]{0,60}? (?:say|suggest|tell|ask|hint)\w*(?: in \S+)?(?: that)?(?: you| we)?(?: to)?"
    r"|i think|(?:you|we) (?:should(?! not)|must(?! not)|need to|have to|can))\b[,:.!]* *)*",
    re.IGNORECASE,
)
_ASKS = re.compile(
    rf"(?:always |only )?(?:{_VERBS}) (?!(?:is|are|was|you|we|i|they|of|in mind|conflicts|failed|fails|works|worked)\b)"
    rf"|always |{_BAN}|(?:i|we) (?:always|never|prefer|(?:don'?t|do not) (?:want|like|use))\b|"
    r"(?!(?:i|it|that|this)\b)(?:\S+ ){1,3}(?:should|must) ",
    re.IGNORECASE,
)
_BREAK = re.compile(
    rf"(?:[,;.:] |\.\.+ ?| [-–—] | (?=(?:and|but|then) ))(?=(?:(?:and|but|then|also|please|just) )*"
    rf"(?:(?:{_VERBS}|always|can you|let'?s|(?:you|we) (?:should|need|can))\b|{_BAN}))",
    re.IGNORECASE,
)
_ONE_CASE = re.compile(r"://|[\w~.]/\w[^ ]*/|#\d|\b\d+\b|\[Image|\b[0-9a-f]{7,}\b")
_QUESTION = re.compile(r"(?i)(?:why|what|how|where|which|who|is|are|does|did|do (?:you|we|i))\b")
_MANNER = re.compile(
    rf"(?i)^(?:use|keep|follow|stick|prefer|be|avoid|only)\b|{_BAN}|\b(?:always|each|every|before|after|when|once|until"
    r"|instead|rather|as you go|first|separate\w*|should|must)\b"
)
_WORKFLOW = frozenset(
    terms(
        "commit push pr branch merge rebase squash worktree test lint linter typecheck format build verify ci "
        "changelog changeset release version bump docs documentation readme plan review reviewer simplify description "
        "comment reply agent subagent ticket coverage"
    )
)
"""The steps that every change goes through. What is asked about them again and again is a habit, and not a task."""
_VAGUE = frozenset(
    terms(
        "ok okay yes no not don dont t d ll m re ve never always please pls just also now again then but let up out "
        "all any some more other another both each every one two new same only too very really still here something "
        "anything everything thing things stuff way make sure get go take give put need want like think try see look "
        "check fix add create update change run use do done work implement start file code current back there "
        "issue problem error latest first last next before after once until well good properly maybe actually"
    )
)
"""Words that say little by themselves. Two clauses are not alike for sharing two of them."""
_MEANINGFUL_VERBS = frozenset(terms("fix add create update run use go first before after"))
_SYNONYMS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\b(?:pull|merge) requests?|\bPRs\b": "PR",
    r"\b(?:open|make|raise|generate|write|start)\b(?! sure)|\bnew\b": "create",
    r"\b(?:documentation|doc)\b": "docs",
    r"\blinters?\b": "lint",
    r"\bremove\b": "delete",
    r"@?[\w./-]*?([\w-]+)\.mdx?\b": lambda file: file[1].replace("-", ""),  # one name, and not several words
}
_POINTER = re.compile(r"(?i)\b(?:it|this|that|these|those|them|here|now)\b")
_CHORE = re.compile(
    r"(?i)(?:check|review|read|show|address|have a look|let me\b|(?:do|make) (?:it|that|this|so)$)"
    r"|fix .*\b(?:fail\w*|broken|bugs?|errors?|crash\w*)\b"
    r"|(?:do not|don'?t) (?:know|think|see|have|worry|understand|remember|care|mind|get)"
)
"""Looking at something or repairing it is a task, however often it comes back, unless the clause says how or when."""


class Request(NamedTuple):
    """A clause in which the user asks for something."""

    clause: str
    """As it was typed, without the "can you" or "let's" before it."""
    quote: str
    """Its sentence, or only the clause if the sentence is long."""


class Gist(NamedTuple):
    """What a clause says, in a form that can be compared with others."""

    terms: tuple[str, ...]
    is_ban: bool
    is_about_manner: bool
    """It says how or when to work, and not only what to do."""
    stands_alone: bool
    """It has no word such as "this", which needs its conversation."""

    @property
    def subject(self) -> set[str]:
        """Return the terms that mean something by themselves."""
        return set(self.terms) - (_VAGUE - _MEANINGFUL_VERBS)

    @property
    def phrases(self) -> set[tuple[str, ...]]:
        """Return each meaningful pair of terms that stand close together, with the two in alphabetical order."""
        near = ((one, other) for n, one in enumerate(self.terms) for other in self.terms[n + 1 : n + 4])
        return {tuple(sorted(pair)) for pair in near if _is_meaningful_pair(*pair)}


def requests_in(text: str) -> Iterator[Request]:
    """Yield the clauses of a typed message that tell the agent what to do, unless they are plainly meant once."""
    for sentence in all_own_sentences(text):
        if is_for_now(sentence):
            continue
        for part in _parts(sentence):
            clause = _without_lead_in(part)
            if len(clause) <= LONGEST_CLAUSE and _is_request(plain(clause)) and gist_of(clause).phrases:
                yield Request(clause, sentence if len(sentence) <= LONGEST_QUOTE else clause)


def gist_of(clause: str) -> Gist:
    """Return the clause in a form that can be compared, with synonyms unified and words reduced to stems."""
    text = plain(clause)
    for wording, usual in _SYNONYMS.items():
        text = re.sub(wording, usual, text, flags=re.IGNORECASE)
    stems = tuple(dict.fromkeys(terms(" ".join(telling_words(text)))))
    return Gist(stems, is_ban(text), bool(_MANNER.search(text)), not _POINTER.search(text))


def is_about_workflow(*stems: str) -> bool:
    """True if any stem names a step that every change goes through, such as a commit or a review."""
    return not _WORKFLOW.isdisjoint(stems)


def _is_meaningful_pair(one: str, other: str) -> bool:
    """True if at most one of the two terms is vague, and that one is a meaningful verb."""
    vague = {one, other} & _VAGUE
    return len(vague) < 2 and vague <= _MEANINGFUL_VERBS


def _is_request(clause: str) -> bool:
    """True for a general order in English, or a clause with non-ASCII letters, which only repetition can judge."""
    if _ONE_CASE.search(clause) or _QUESTION.match(clause) or (_CHORE.match(clause) and not _MANNER.search(clause)):
        return False
    return bool(_ASKS.match(clause)) or any(letter.isalpha() and not letter.isascii() for letter in clause)


def _parts(sentence: str) -> Iterator[str]:
    """Yield the sentence in parts that each start with a verb. A lone step stays with the next: "commit and push"."""
    start = 0
    for gap in _BREAK.finditer(sentence):
        part = sentence[start : gap.start()]
        stems = gist_of(_without_lead_in(part)).terms
        if len(stems) != 1 or not is_about_workflow(*stems) or is_ban(sentence[gap.end() :]):
            yield part
            start = gap.end()
    yield sentence[start:]


def _without_lead_in(part: str) -> str:
    """Return the clause without opening words such as "ok, can you please"."""
    return _LEAD_IN.sub("", part, count=1).strip(" ,;:.!?")
