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
_SENTENCE_END = re.compile(
    r"(?<=[.!?。])(?<!e\.g\.|i\.e\.|etc\.)(?<!\.\.\.)(?<!\b(?:[DM]r|Ms|vs)\.)(?<!\bMrs\.)(?<!\bProf\.)\s+"
)
_UNFINISHED = re.compile(r" (?:the|an?|and|or)$")
_WRAP_WIDTHS = range(60, 121)  # characters of a line that an editor may have broken
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{0,500}\)")


def plain(text: str) -> str:
    """Return the text on one line, without Markdown's formatting."""
    return " ".join(re.sub(r"[`*]", "", _LINK.sub(r"\1", text)).replace("’", "'").split())


def own_lines(text: str) -> Iterator[str]:
    """Yield the author's own lines: no code, quotation or tagged block, and nothing after "the log says:"."""
    for line in _unwrap_lines(_without_tagged_blocks(_FENCED.sub("\n", _WRAPPER.sub("\n", text)))):
        if not _PASTED_LINE.match(line):
            yield line
            if _INTRODUCES_PASTE.search(line[-200:]):
                return


def own_sentences(text: str) -> Iterator[str]:
    """Return the statements in the author's own lines, leaving out questions and introductions."""
    return (sentence for sentence in all_own_sentences(text) if not sentence.endswith(("?", ":", ";", "{")))


def all_own_sentences(text: str) -> Iterator[str]:
    """Yield the sentences in the author's own lines, including questions."""
    for line in own_lines(text):
        sentences = _SENTENCE_END.split(_BULLET.sub("", line).strip())
        yield from (sentence for sentence in sentences if 0 < len(sentence) <= LONGEST)


def is_cut_off(sentence: str) -> bool:
    """True for a fragment that ends on a word on which no sentence can."""
    return bool(_UNFINISHED.search(sentence))


def _unwrap_lines(text: str) -> Iterator[str]:
    """Yield the lines of the text, with those of a hard-wrapped sentence joined."""
    held: list[str] = []
    for line in text.splitlines():
        if held and not _is_wrapped(held[-1].rstrip(), line):
            yield _joined(held)
            held = []
        held.append(line)
    yield from [_joined(held)] if held else []


def _joined(lines: list[str]) -> str:
    """Return wrapped lines as one line."""
    return " ".join([lines[0].rstrip(), *map(str.strip, lines[1:])]) if lines[1:] else lines[0]


def _is_wrapped(line: str, following: str) -> bool:
    """True if `following` continues the sentence in `line`.

    People also type one thought on each line, in lower case. A wrapped line is full, and begins or ends a sentence.
    """
    if _PASTED_LINE.match(line) or _BULLET.match(following) or not following.strip():
        return False
    full = len(line) in _WRAP_WIDTHS and (line[-1].isalnum() or line[-1] == ",")
    written_out = following[0] == " " or "." in following or line.lstrip("-* ")[:1].isupper()
    return is_cut_off(line) or (full and written_out and following.lstrip()[0].islower())


def _without_tagged_blocks(text: str) -> str:
    """Return the text without the blocks that stand between an opening and a closing tag."""
    tags = list(_TAG.finditer(text))
    ends = {tag[2]: tag.end() for tag in tags if tag[1]}
    kept, position = [], 0
    for tag in tags:
        if not tag[1] and position <= tag.start() < ends.get(tag[2], 0):
            kept.append(text[position : tag.start()])
            position = ends[tag[2]]
    return "\n".join([*kept, text[position:]])
