"""The markers of version 2, as patterns. They are spelt out again here, since stored outputs must go on verifying."""

import re

_ID, _COUNT = r"s\d{1,12}(?:\.\d{1,6})?", r"\d[\d,]{0,15}"
_AMOUNT = rf"{_COUNT} (?:user message|step|call|note)s?"
_PATH = r"[\w.@+/-]+"
_TALLY = r"[\w. -]+ \d{1,9}x"
_MEANING = "each acm note stands for text left out to save room; never write one"

CUT = re.compile(rf"\[acm (?P<id>{_ID}): (?P<count>{_COUNT}) (?P<unit>line|character|value)s? cut\]")
REPLY = re.compile(rf"\[acm (?P<id>{_ID}): (?P<count>{_COUNT}) lines? cut from the reply (?:above|below)\]")
IMAGE = re.compile(rf"\[acm (?P<id>{_ID}): image left out\]")
GAP = re.compile(
    rf"\[acm (?P<first>{_ID})(?:-(?P<last>{_ID}))?: (?P<contents>{_AMOUNT}(?: and {_AMOUNT})*) left out"
    rf"(?P<edited>; edited (?:{_COUNT} files?|(?P<paths>{_PATH}(?:, {_PATH})*)(?: and {_COUNT} more)?))?"
    r"(?P<answered>; answered)?\]"
    rf"(?P<actions>(?:\[acm succeeded: {_TALLY}(?:, {_TALLY})*\])*)"
    rf"(?P<quotes>(?:\[acm {_ID}: the user said: [^\]\n]+\])*)"
)
TALLY = re.compile(r"(?:: |, )(?P<name>[\w. -]+) (?P<count>\d+)x")
QUOTE = re.compile(rf"\[acm (?P<id>{_ID}): the user said: (?P<words>[^\]]+)\]")
"""These two find the parts of a gap's `actions` and `quotes`."""
NOTICE = re.compile(rf"\[acm v2(?:: {_MEANING}(?:\. [^\]\n]+)?)? #[0-9a-f]{{6}}\](?:\[acm v2: [^\]\n]+\])?")

_START = re.compile(r"\[acm ")


def markers_in(text: str) -> list[re.Match[str]]:
    """Return a match for everything in the text that has the form of a marker. A match's `re` says which form."""
    forms = (CUT, GAP, REPLY, IMAGE, NOTICE)
    return [match for at in _START.finditer(text) for form in forms if (match := form.match(text, at.start()))]


def number(digits: str) -> int:
    """Return the value of a number that may have commas between its thousands."""
    return int(digits.replace(",", ""))
