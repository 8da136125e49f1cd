"""Passages of sessions as the targets of a decision. The ledger records one as an entry whose key is its ref."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.history.judging.ledger import ledger_of, project_folder
from acmctl.history.refs import Occurrences, with_passage
from acmctl.memory.events import Event, Quote, Scope, prepare_event


class LocatedPassage(NamedTuple):
    """A passage of a session, with its project's folder and ledger."""

    ledger: str
    """The location of the ledger that judges it."""
    folder: Path
    occurrences: Occurrences

    def observations(self, scope: Scope) -> list[Event]:
        """Return an event for each time that it was said. Each expires at once, so that it is never retrieved."""
        events = []
        for exchange, passage in self.occurrences:
            at = min(passage.at or now(), now())
            event = Event(
                type="observe",
                at=at,
                expires_at=at,
                key=passage.ref,
                value=passage.text,
                scope=scope,
                source="user" if passage.speaker == "user" else "agent_inference",
                evidence=Quote(passage.text, Path(exchange.session.file).name),
            )
            events.append(prepare_event(event, f"{passage.ref} {passage.at or exchange.session.file}"))
        return events


def locate(ref: str, paths: Sequence[Path]) -> LocatedPassage:
    """Return the passage with its project's ledger. It is an error if several projects have it."""
    occurrences = with_passage(ref, paths, lambda _, found: found)
    folders = {ledger_of(one.session.folder): project_folder(one.session.folder) for one, _ in occurrences}
    if len(folders) > 1:
        named = ", ".join(map(str, folders.values()))
        raise AcmError(f"{ref} was said in several projects: {named}. Run this in the one that you mean.")
    return LocatedPassage(*folders.popitem(), occurrences)
