"""What `Ledger.ingest` takes: paths, the content of files, and records or messages as Python has them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import orjson

from acmctl.base.errors import AcmError

Ingestible = str | os.PathLike[str] | bytes
"""A path, or the content of a JSON file."""


def as_files(given: Any) -> Iterator[Ingestible]:
    """Yield each path or content as it is, and each run of records and messages as the content of one file."""
    one = isinstance(given, str | bytes | Mapping) or hasattr(given, "model_dump") or not isinstance(given, Iterable)
    for are_files, group in groupby(
        [given] if one else given, lambda item: isinstance(item, str | bytes | os.PathLike)
    ):
        items = list(group)
        yield from items if are_files else (_as_json(items),)


def _as_json(items: list[Any]) -> bytes:
    """Return the records and messages as JSON Lines. Raise `AcmError` if one has no JSON form."""
    try:
        return b"\n".join(orjson.dumps(item, _as_dict, orjson.OPT_NON_STR_KEYS) for item in items)
    except TypeError as error:
        raise AcmError(f"ingest takes paths, records and messages, and this is none: {error}.") from None


def _as_dict(item: Any) -> Any:
    """Return the fields of a mapping or of a pydantic model."""
    if isinstance(item, Mapping):
        return dict(item)
    return item.model_dump(mode="json", exclude_none=True) if hasattr(item, "model_dump") else item.dict()
