"""What the ledger or git says against a passage."""

from typing import Literal, NamedTuple, get_args

from acmctl.history.passages import Passage, StoredExchange

Said = tuple[StoredExchange, Passage]
Shown = Literal["always", "on request", "never"]


class Judgement(NamedTuple):
    status: Literal["revoked", "outdated"]
    why: str
    shown: Shown = "always"
    """`on request` keeps the passage out of a search, and `never` out of `show` too."""

    @property
    def strictness(self) -> int:
        return get_args(Shown).index(self.shown)
