"""What the proxy has done so far, in tokens and in money."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from acmctl.live.proxy.conversations import Prepared
from acmctl.live.proxy.status import ProxyStatus

_SESSION = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAIN_PREAMBLE_SHARE = 0.85  # of the main conversation's preamble; requests for a title, and most subagents, have less


@dataclass
class Savings:
    """The running totals of one proxy: its requests, its compactions, and the tokens and dollars saved."""

    requests: int = 0
    histories: int = 0
    """Requests that held a conversation."""
    compactions: int = 0
    before: int = 0
    after: int = 0
    latest: Prepared = field(default_factory=Prepared)
    """The newest request of the agent's main conversation."""
    sessions: deque[str] = field(default_factory=lambda: deque(maxlen=100))
    """The client's ids for its sessions, the newest first. Codex makes one up for each side request."""
    room_warning: str = ""
    """The warning that the budget leaves too little room. The agent then redoes its work, so nothing is saved."""
    warning: str = ""
    _reads: Counter[str] = field(default_factory=Counter)
    _writes: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def add(self, prepared: Prepared, session: str, billed: bool) -> None:
        """Add a request to the totals. `session` is the client's id, and `billed` says that upstream charged for it."""
        self.histories += bool(prepared.before)
        self.compactions += prepared.compacted
        self.before += prepared.before
        self.after += prepared.after
        if prepared.before and self._is_main(prepared):
            self.latest = prepared
        if _SESSION.fullmatch(session):
            self.sessions.appendleft(session)
        if billed and prepared.body:
            self._writes[prepared.model, prepared.hourly] -= prepared.rewritten
            self._reads[prepared.model] += prepared.before - prepared.after + prepared.rewritten

    def _is_main(self, prepared: Prepared) -> bool:
        """Return True if a request seems to be the main agent's, and not a subagent's or a side request."""
        latest = self.latest
        if latest.before and prepared.one_shot != latest.one_shot:
            return latest.one_shot
        return prepared.before > latest.before or prepared.preamble >= _MAIN_PREAMBLE_SHARE * latest.preamble

    def dollars(self) -> float | None:
        """Return the dollars saved: the cache reads that were spared, less the cache writes that compaction caused.

        It is None if nothing was compacted, a model has no price, or the budget leaves too little room.
        """
        if self.room_warning or not self._reads:
            return None
        from acmctl.analysis.replay.prices import Prices

        prices, total = Prices(), 0.0
        for model in list(self._reads):
            if (price := prices.of(model)).input is None:
                return None
            writes = price.write * self._writes[model, False] + price.for_an_hour().write * self._writes[model, True]
            total += price.input * (price.read * self._reads[model] + writes) / 1e6
        return total

    def status(self, shadow: bool) -> ProxyStatus:
        """Return the figures that `acmctl status` shows."""
        warning = self.room_warning or self.warning
        return ProxyStatus(self.latest.after, self.latest.before, self.compactions, self.dollars(), warning, shadow)
