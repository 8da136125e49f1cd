"""What no longer holds: each passage is judged by the ledger and the repository of its session's project."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.history.index import Sessions
from acmctl.history.judging.judgement import Judgement, PassageInExchange
from acmctl.history.judging.ledger import LedgerJudge, ledger_of
from acmctl.history.judging.repository import outdated_proofs
from acmctl.history.passages import Passage, StoredExchange


class Judges:
    """Says which passages of one search are revoked or outdated. It reads a ledger or asks git only when needed."""

    def __init__(self, sessions: Sessions, project: Path | None) -> None:
        """Prepare to judge the sessions. `project` is the folder of the project that they all belong to, if known."""
        self._sessions, self._project = sessions, project
        self._ledger_of, self._open = cache(ledger_of), cache(self._read_ledger)
        self._by_ledger = cache(self._ask_ledger)
        self._by_git: dict[PassageInExchange, str] = {}
        self.warnings: list[str] = []

    def judgement_of(self, exchange: StoredExchange, passage: Passage) -> Judgement | None:
        """Return what the ledger says against a passage, or else what git said when `ask_git` asked it."""
        proof = self._by_git.get((exchange, passage))
        return self._by_ledger(exchange, passage) or (Judgement("outdated", proof) if proof else None)

    def ask_git(self, passages: Iterable[PassageInExchange]) -> bool:
        """Ask git about the passages that it has not judged yet, and return True if one of them is outdated."""
        by_folder: dict[Path, list[PassageInExchange]] = {}
        for exchange, passage in passages:
            if (exchange, passage) not in self._by_git and not self._by_ledger(exchange, passage):
                own = exchange.session.folder
                if folder := Path(own) if own and os.path.isdir(own) else self._project:  # noqa: PTH112
                    by_folder.setdefault(folder, []).append((exchange, passage))
        proofs = {
            said: proof for folder, some in by_folder.items() for said, proof in outdated_proofs(folder, some).items()
        }
        self._by_git |= proofs
        return any(proofs.values())

    def _read_ledger(self, location: str) -> LedgerJudge | None:
        """Return the judge for the ledger at a location, or None, with a warning, if that cannot be read."""
        try:
            return LedgerJudge(location)
        except AcmError as error:
            self.warnings.append(f"{error} Until then, the sessions that this ledger judges are left out.")
            return None

    def _ask_ledger(self, exchange: StoredExchange, passage: Passage) -> Judgement | None:
        """Return the ledger's judgement against a passage, or None if it has none.

        A question is also judged by its answer and by the reply that it quotes.
        """
        if (ledger := self._open(self._ledger_of(exchange.session.folder))) is None:
            return Judgement("revoked", "its project's ledger cannot be read", "never")
        own = ledger.judge(passage, exchange.session)
        if passage.role != "question" or ledger.is_empty:
            return own
        # A question's excerpt repeats part of a reply, and gives away which option the answer chose.
        after = exchange.passages[exchange.passages.index(passage) :]
        answer = [one for one in after if one.role != "question"][:1]
        related = [ledger.judge(one, exchange.session) for one in [*self._source_replies(exchange, passage), *answer]]
        return max(filter(None, [own, *related]), key=lambda one: one.strictness, default=None)

    def _source_replies(self, exchange: StoredExchange, question: Passage) -> list[Passage]:
        """Return the agent's passages in the previous exchange from which a question's lines were copied."""
        file = next(file for file in self._sessions.files if file.session == exchange.session)
        lines = list(filter(None, map(str.strip, question.text.split("\n"))))
        with suppress(KeyError):  # it is before `--since`, and so not in this search
            for id in file.exchanges[: exchange.number][-1:]:
                replies = (one for one in self._sessions.exchange(id).passages if one.speaker == "agent")
                return [one for one in replies if one.at == question.at and any(line in one.text for line in lines)]
        return []
