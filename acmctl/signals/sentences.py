"""The sentences that a message's author wrote, apart from what they pasted or quoted."""

import re
from collections.abc import Iterator

LONGEST = 600  # characters; anything longer is no sentence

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
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{0,500}\)")


def plain(text: str) -> str:
    """The text on one line, without Markdown's marks."""
    return " ".join(re.sub(r"[`*]", "", _LINK.sub(r"\1", text)).replace("’", "'").split())


def own_sentences(text: str) -> Iterator[str]:
    """The author's own sentences: no code, quotation or tagged block, and nothing after "the log says:"."""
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
