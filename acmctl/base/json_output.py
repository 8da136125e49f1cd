"""Writes a value as JSON text."""

import json
import re
from typing import Any

import orjson

_SURROGATE = re.compile("[\ud800-\udfff]")


def dumps(value: Any) -> str:
    """Return the value as compact JSON that can always be encoded as UTF-8."""
    try:
        return orjson.dumps(value).decode()
    except TypeError:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
        return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", text)
