"""What the ledger or git says against a passage."""

from typing import Literal, NamedTuple, get_args

from acmctl.history.passages import Passage, StoredExchange

PassageInExchange = tuple[StoredExchange, Passage]
Shown = Literal["always", "on request", "never"]


class Judgement(NamedTuple):
    """Why a passage no longer holds, and when it may still be shown."""

    status: Literal["revoked", "outdated"]
    why: str
    shown: Shown = "always"
    """`on request` keeps the passage out of a search, and `never` out of `show` too."""

    @property
    def strictness(self) -> int:
        """Return a number that is higher the less the passage may be shown."""
        return get_args(Shown).index(self.shown)
