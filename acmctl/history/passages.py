"""The values that a search works with. A session is exchanges, and an exchange is passages."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct

Speaker = Literal["user", "agent"]
Role = Literal["typed", "pasted", "question", "opening", "reply", "commentary"]
"""
typed       The user's words.
pasted      Part of a user's message so long that most of it was pasted.
question    The agent's question, or the option in it, to which the next typed passage is a short answer.
opening     The start of a reply that closes a turn, which usually gives the outcome.
reply       The rest of such a reply, or a plan that the user approved.
commentary  What the agent wrote beside its calls.
"""
REF = re.compile(r"p_[0-9a-f]{10}")


class Passage(Struct, frozen=True, array_like=True, gc=False):
    """A few verbatim sentences of the dialogue, with secrets masked."""

    ref: str
    """Its name, which is the same in every copy of the session."""
    role: Role
    text: str
    at: datetime | None
    terms: str
    """Its words as a search takes them."""
    tokens: int
    """The tokens that it takes in an answer, with its heading."""

    @property
    def speaker(self) -> Speaker:
        """Return who said the passage: `user` or `agent`."""
        return speaker_of(self.role)


class Session(Struct, frozen=True, array_like=True):
    """What is known of a session's file besides its dialogue."""

    file: str
    folder: str | None = None
    """Its working directory."""
    resume: str | None = None
    """The client's command that resumes it in that folder."""
    originals: tuple[str, ...] = ()
    """The other files that it was read from, if it is a compacted output or a fork."""


class StoredExchange(Struct, eq=False):
    """A request and what came of it, as the index returns it."""

    number: int
    """Its place in its session."""
    session: Session
    time: float
    """When it ended, or if that is unknown, when its file was written."""
    passages: list[Passage]

    @property
    def order(self) -> tuple[float, int]:
        """Return a key that sorts exchanges from the oldest to the newest."""
        return self.time, self.number

    @property
    def terms(self) -> str:
        """Return the search terms of all its passages, as one text."""
        return "".join([passage.terms for passage in self.passages])


def speaker_of(role: Role) -> Speaker:
    """Return who says a passage with this role: `user` or `agent`."""
    return "user" if role in ("typed", "pasted") else "agent"
