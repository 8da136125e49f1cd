"""Trace compaction and memory hygiene for AI agents. The names in `__init__.pyi` are the API; all else is private."""

import lazy_loader

# Each name is imported on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
