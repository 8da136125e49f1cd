"""Trace compaction and memory hygiene for AI agents. The names in `__init__.pyi` are the API; all else is private."""

from functools import cache

import lazy_loader

# The list is read, and each name imported, on first use, so that the command line starts quickly.
_exports = cache(lambda: lazy_loader.attach_stub(__name__, __file__))


def __getattr__(name: str) -> object:
    load, _, names = _exports()
    return names if name == "__all__" else load(name)


def __dir__() -> list[str]:
    return _exports()[2]
