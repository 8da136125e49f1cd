"""The tags around the text that acmctl puts into a prompt. Such text is never evidence."""

import re

OPEN, CLOSE = "<acmctl-memory>", "</acmctl-memory>"
MEMORY_BLOCK = re.compile(rf"{OPEN}.*?(?:{CLOSE}|\Z)", re.DOTALL)
_TAG = re.compile(r"<(?=\s*/?\s*acmctl)", re.IGNORECASE)


def without_memory(text: str) -> str:
    """Return the text with a line break in place of each memory block."""
    return MEMORY_BLOCK.sub("\n", text)


def escape_tags(text: str) -> str:
    """Return the text with acmctl's tags escaped, so that it can neither open nor close a block."""
    return _TAG.sub("&lt;", text)
