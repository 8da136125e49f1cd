"""Standing instructions in what the person typed. Most orders are meant once, so only clear forms count."""

import re
from collections.abc import Iterator
from typing import Literal

from acmctl.ingest.found import Found
from acmctl.ingest.topics import LONGEST, find_topics, plain, rule_key
from acmctl.memory.prompt import CLOSE, OPEN
from acmctl.trace.conversation import is_subagent
from acmctl.trace.jsontext import get
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace

LONG_MESSAGE = 1500  # characters; a longer one is mostly a brief or a paste, and makes only candidates

_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use\. The tool use was rejected \([^()]{0,200}\)\. "
    r"To tell you how to proceed, the user said:\s*(.*?)(?:\n\nNote: The user's next message.*)?\Z",
    re.DOTALL,
)
OWN_WORDS = re.compile(rf"{OPEN}.*?(?:{CLOSE}|\Z)", re.DOTALL)
_WRAPPER = re.compile(r"</?(?:command-args|user_query|user_message)>|^ARGUMENTS: ", re.MULTILINE)
_FENCED = re.compile(r'(```|~~~|""").*?(?:\1|\Z)', re.DOTALL)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>")
_PASTED_LINE = re.compile(r"\t| {4}|\s*(?:[>#|$+\"“{}⏺⎿│›•]|//|/\*|\d+[→:\t])")
_INTRODUCES_PASTE = re.compile(
    r"(?i)\b(?:says?|said|wrote|reads|output|logs?|error|comments?|feedback|review|e-?mail|readme|text|translate"
    r"|summari[sz]e|here(?: is|'s)(?! how| what I))\b.{0,60}:\s*$"
)
_BULLET = re.compile(r"^\s*(?:[-*]|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?。])(?<!e\.g\.)(?<!i\.e\.)(?<!\.\.\.)(?<!etc\.)\s+")
_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_OPENING = r"^(?:(?:ok(?:ay)?|yes|yeah|no|and|also|but|so|just|please|pls|btw|important|note)[,:]? )*"
_STRONG = re.compile(
    rf"{_OPENING}(?:(?:you (?:must|should) )?(?:always|never)(?: ever)? "
    r"(?!(?:mind|the|an?|in|on|been|seen|had|got|was|heard|thought|saw|knew|\w{2,}[^e\W]ed|\w+[^su\W]s"
    r"|\w{3,}ing)\b)\w"
    r"|remember(?: that|:) |(?:don't|do not) ever |(?:going forward|in (?:the )?future), (?!we|i\b|it\b|th))"
    r"|\bfrom now on\b",
    re.IGNORECASE,
)
_KOREAN_CUE = re.compile(r"앞으로(?! (?:가|이동|옮|당겨))|다음부터|이제부터|항상|절대(?! ?(?:경로|값|좌표))|기억해")
_KOREAN_ORDER = re.compile(
    r"(?:줘요?|세요|십시오|[해하마말써]라|[하쓰말]자|[것마해써]|금지"
    r"|안 ?[돼됩된]\w*|[한쓴는]다)[.!]*$"
)
_KOREAN_COMPLAINT = re.compile(r"(?:실패|발생|필요|이상|동작|작동)(?:해|한다)[.!]*$")
_WEAK = re.compile(
    rf"{_OPENING}(?:(?:don't|do not) (?!know|think|see|have|worry|understand|remember|care)"
    r"|avoid |prefer |remember to )"
    r"|\bi (?:prefer|would only want|only want)\b|\b(?:you|we|claude|codex) (?:should|must) (?:always|never|ask)\b"
    r"|^[^#]*\b(?:keep|after|before) (?:each|every) \w|\b(?:whenever|every time) you\b|\((?:don't|do not|never) "
    r"|(?:^|, )(?:do|make) \w+ commits\b|지 ?(?:마|말아)|선호|반드시|매번",
    re.IGNORECASE,
)
_FOR_NOW = re.compile(r"(?i)\b(?:for now|yet|this time|right now|today|for this task)\b|이번|일단|지금은")
_FIRM = re.compile(r"(?i)\b(?:always|never|not|don't|must|avoid|no)\b|항상|절대|반드시|금지|지 ?[마말]")


def find_instructions(trace: ParsedTrace) -> Iterator[Found]:
    for segment, text in typed(trace):
        for sentence in own_sentences(text):
            cue = _cue(sentence)
            topics = find_topics(_QUOTED.sub('""', sentence))
            entries = [(topic.key, topic.value, topic.kind) for topic in topics]
            if cue and not any(topic.whole for topic in topics):
                entries.append((rule_key(sentence), sentence, "constraint" if _FIRM.search(sentence) else "preference"))
            for index, (key, value, kind) in enumerate(entries):
                weak = len(text) > LONG_MESSAGE or (cue != "strong" and index >= len(topics))
                yield Found(
                    key,
                    value,
                    sentence,
                    segment.record,
                    segment.id,
                    kind,
                    source="user",
                    level="user" if key.startswith("user.") else "project",
                    confidence="medium" if weak else "high",
                    weak=weak,
                    call_id=segment.call_id or None,
                )


def standing_sentences(text: str) -> list[str]:
    """The sentences of a typed message that may hold beyond it, weak cues too, verbatim and each once."""
    sentences = own_sentences(without_memory(text))
    return list(dict.fromkeys(one for one in sentences if _cue(one) or find_topics(_QUOTED.sub('""', one))))


def typed(trace: ParsedTrace) -> Iterator[tuple[Segment, str]]:
    """What the person wrote, in order. A parent's prompt to its subagent has the user's role, but is not theirs."""
    for episode in trace.episodes:
        if is_subagent(episode):
            continue
        for segment in episode.thread.segments:
            if segment.source != "original" or get(segment.record.value, "isSidechain"):
                continue
            if segment.kind == "user":
                yield segment, without_memory(segment.text)
            elif segment.kind == "result" and segment.failed and (refusal := _REFUSAL.match(segment.text)):
                yield segment, without_memory(refusal[1])


def without_memory(text: str) -> str:
    """What acmctl itself put into a prompt is never evidence."""
    return OWN_WORDS.sub("\n", text)


def own_sentences(text: str) -> Iterator[str]:
    """The person's own sentences: no code, quotation or tagged block, and nothing after "the log says:"."""
    for line in _untagged(_FENCED.sub("\n", _WRAPPER.sub("\n", text))).splitlines():
        if _PASTED_LINE.match(line):
            continue
        for sentence in _SENTENCE_END.split(_BULLET.sub("", line).strip()):
            if 0 < len(sentence) <= LONGEST and not sentence.endswith(("?", ":", ";", "{")):
                yield sentence
        if _INTRODUCES_PASTE.search(line[-200:]):
            return


def _untagged(text: str) -> str:
    tags = list(_TAG.finditer(text))
    ends = {tag[2]: tag.end() for tag in tags if tag[1]}
    kept, position = [], 0
    for tag in tags:
        if not tag[1] and position <= tag.start() < ends.get(tag[2], 0):
            kept.append(text[position : tag.start()])
            position = ends[tag[2]]
    return "\n".join([*kept, text[position:]])


def _cue(sentence: str) -> Literal["strong", "weak", ""]:
    text = plain(_QUOTED.sub('""', sentence))
    if len(text.split()) < 3 or _FOR_NOW.search(text):
        return ""
    korean = _KOREAN_CUE.search(text) and _KOREAN_ORDER.search(text) and not _KOREAN_COMPLAINT.search(text)
    return "strong" if korean or _STRONG.search(text) else "weak" if _WEAK.search(text) else ""
