"""The folders in the user's home where acmctl keeps text. A purge visits each of them."""

from enum import Enum
from pathlib import Path

from platformdirs import user_cache_path, user_state_path


class Cache(Enum):
    """Each cache has a folder of its own, whose files may be deleted at any time. A purge empties all of them."""

    BATCHES = "batches"
    REMARKS = "remarks"
    SESSIONS = "sessions"
    VERDICTS = "verdicts"

    @property
    def folder(self) -> Path:
        """Return this cache's folder, which may not exist yet."""
        return user_cache_path("acmctl", appauthor=False) / self.value


def proxies_folder() -> Path:
    """Return the folder in which each running proxy leaves its address. It holds no conversation's text."""
    return user_state_path("acmctl", appauthor=False) / "proxies"


def recordings_folder() -> Path:
    """Return the folder under which the proxy records conversations by default."""
    return (user_state_path("acmctl", appauthor=False) / "recordings").resolve()
