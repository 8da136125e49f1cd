"""Trace compaction and memory hygiene for AI agents. The names in `__init__.pyi` are the API; all else is private."""

import lazy_loader

# The list is read, and each name imported, on first use, so that the command line starts quickly.


def __getattr__(name: str) -> object:
    load, _, names = lazy_loader.attach_stub(__name__, __file__)
    globals().update(__getattr__=load, __all__=names)
    return names if name == "__all__" else load(name)


def __dir__() -> list[str]:
    return lazy_loader.attach_stub(__name__, __file__)[2]
