"""What the proxy has done so far, in tokens and in money."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from acmctl.live.proxy.conversations import Prepared
from acmctl.live.proxy.status import ProxyStatus

_SESSION = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAIN = 0.85  # of the main conversation's preamble; requests for a title, and most subagents, have less


@dataclass
class Savings:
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
    cramped: str = ""
    """The warning that the budget leaves too little room. The agent then redoes its work, so nothing is saved."""
    warning: str = ""
    _reads: Counter[str] = field(default_factory=Counter)
    _writes: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def add(self, prepared: Prepared, session: str, billed: bool) -> None:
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
        latest = self.latest
        if latest.before and prepared.one_shot != latest.one_shot:
            return latest.one_shot
        return prepared.before > latest.before or prepared.preamble >= _MAIN * latest.preamble

    def dollars(self) -> float | None:
        """The cache reads that were spared, less the cache writes that compactions caused. None without a price."""
        if self.cramped or not self._reads:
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
        warning = self.cramped or self.warning
        return ProxyStatus(self.latest.after, self.latest.before, self.compactions, self.dollars(), warning, shadow)
