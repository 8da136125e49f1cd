"""Compacts the requests of many conversations, which are told apart by their content. All state is a bounded cache."""

import contextlib
import gc
import logging
import re
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.base.errors import BudgetError
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.apply import Applied
from acmctl.compaction.incremental import IncrementalCompactor
from acmctl.compaction.originals import is_output
from acmctl.compaction.planning.settings import Settings
from acmctl.live.proxy.identity import opening_digest, prefix_digests
from acmctl.live.proxy.recording import Recorder
from acmctl.live.proxy.routes import Route
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.marks import lasts_an_hour
from acmctl.trace.jsontext import dumps, get, loads, splice, text_at

log = logging.getLogger("acmctl.proxy")

MAX_CONVERSATIONS, MAX_BYTES = 256, 64 * 2**20  # the second counts the bodies that the cache stands for
MAX_TOKENS = 4_000_000  # an analysed token takes some 60 bytes
MAX_REMEMBERED = 20_000  # evicted conversations, and as many compactions, at a few hundred bytes each
MIN_ROOM = 16_000  # tokens; with less, a few files fill it and the agent reads them again and again
SHRINK = 0.75  # of the size that upstream refused
_LONG_NUMBER = re.compile(rb"[:,\[]\s{0,80}-?\d{19}")  # parsing would round it
_ROUNDED = re.compile(r"e\+?\d{2,3}[,\]}]")  # how it would then be written; much quicker to look for
_PAUSE = 0.005  # seconds for a request to leave, before its new segments are analysed


@dataclass(frozen=True)
class Prepared:
    """A request that is ready to go upstream, and what compaction did to it."""

    body: bytes | None = None
    """The compacted body, or None to send the request as it came."""
    before: int = 0
    after: int = 0
    """The tokens after compaction. This and `before` are 0 for a body that holds no history."""
    compacted: bool = False
    """This request crossed the budget, and so misses the provider's cache."""
    rewritten: int = 0
    """The tokens that it writes to that cache, and that would have been read from it without the compaction."""
    preamble: int = 0
    model: str = ""
    room_warning: str = ""
    """A warning if the budget leaves too little room beside the system text and tools, and otherwise empty."""
    hourly: bool = False
    """What it rewrites is cached for an hour, at a higher price."""
    one_shot: bool = False
    """It has neither a reply nor tools, like a request to a classifier, so it says nothing about the agent."""


class _Evicted(NamedTuple):
    """What is remembered of a conversation that has left the cache."""

    tokens: int
    last_used: float
    lowered_budget: int
    warned: set[str]


@dataclass(eq=False)
class _Conversation:
    """One conversation in the cache, with the compactor that has seen its requests so far."""

    opening: str
    session: IncrementalCompactor
    digests: list[bytes]
    file: Path | None
    lowered_budget: int = 0
    """The budget that upstream's refusals have brought it down to, if any."""
    last_used: float = 0
    size: int = 0
    tokens: int = 0
    warned: set[str] = field(default_factory=set)
    analysis_lock: threading.Lock = field(default_factory=threading.Lock)
    in_use: bool = False
    needs_analysis: bool = False

    def analyse_ahead(self) -> None:
        """Analyse new segments for the next compaction while upstream answers. Stop when a request needs them."""
        with (
            self.analysis_lock,
            contextlib.suppress(Exception),
        ):  # a fault comes up again in that request, which reports it
            while not self.in_use and threading.main_thread().is_alive() and self.session.study_next():
                pass

    def warn_once(self, topic: str, message: str) -> None:
        """Log a warning, unless this conversation has had one on the same topic."""
        if topic not in self.warned:
            self.warned.add(topic)
            log.warning("conversation %s: %s", self.opening[:8], message)


class Conversations:
    """Compacts requests, and caches the state of each conversation between them.

    It is safe to call from many threads. A conversation is out of the cache while a request works on it.
    """

    def __init__(
        self, budget: int, policy: CompactPolicy, tokenizer: str, recorder: Recorder | None = None, room: int = 0
    ) -> None:
        """Start an empty cache. With `room`, a budget is raised to that much above the system text and tools."""
        self._room = room
        self._budget, self._policy, self._tokenizer, self._recorder = budget, policy, tokenizer, recorder
        self._cache: list[_Conversation] = []  # the most recently used last
        self._evicted: OrderedDict[bytes, _Evicted] = OrderedDict()  # by the digest of the last history
        self._compactions: OrderedDict[tuple[bytes, int], None] = OrderedDict()  # each with its budget
        self._is_analysing = False
        self._grown = 0.0  # the share of the cache that was filled since garbage was last collected
        self._lock = threading.Lock()
        tokenizer_for(tokenizer).count("")  # loading a vocabulary stops every thread, so it is done before any starts

    def prepare(self, route: Route, body: bytes, refused: int = 0, user: str = "", named: bool = False) -> Prepared:
        """Compact and record one request, and return what to send upstream.

        `refused` is the size in tokens at which upstream has just refused this request. `user` tells senders apart, and
        only a hash of it is kept. `named` says that `user` is one person, so a history that parts from an earlier one
        is a rewind.
        """
        try:
            request = loads(body)
        except ValueError:
            return Prepared()
        history = get(request, route.key)
        if not isinstance(history, list) or not history or not all(isinstance(item, dict) for item in history):
            return Prepared()
        if route.counts:
            return self._prepare_token_count(route, request, body)
        conversation = self._take_from_cache(route, request, user, named)
        if refused:
            with contextlib.suppress(BudgetError):  # this measures its system text, in case it has left the cache
                conversation.session.advance(request)
            budget = self._budget_after_refusal(conversation.session, refused)
            session = self._new_compactor(route, request, conversation.file, budget)
            conversation = _Conversation(conversation.opening, session, conversation.digests, conversation.file, budget)
        try:
            applied = conversation.session.advance(request)
        except BudgetError as error:
            conversation.warn_once("over budget", f"passed on whole, since {error}")
            self._record(conversation, route, body, request, None)
            self._return_to_cache(conversation, 0 if refused else len(body), 0)
            return Prepared(room_warning=self._room_warning(conversation.session))
        prepared = self._as_prepared(conversation, applied, request, route.key, body)
        self._record(conversation, route, body, request, applied)
        self._return_to_cache(conversation, len(body), prepared.before)
        return prepared

    def _budget_after_refusal(self, session: IncrementalCompactor, refused: int) -> int:
        """Return a smaller budget to try after upstream refused a request of `refused` tokens.

        It is one of a fixed series, so a restarted proxy arrives at the same budget.
        """
        uncut = session.system_tokens if self._room else 0
        room = max(self._budget - uncut, self._room)
        while room > SHRINK * (refused - uncut) and room > 1:
            room = int(room * SHRINK)
        return uncut + room

    def _prepare_token_count(self, route: Route, request: dict[str, Any], body: bytes) -> Prepared:
        """Return a request to count tokens, compacted as the real request would be.

        A single message goes unchanged, since it is a file or an output that the client is measuring.
        """
        if len(request[route.key]) > 1:
            with contextlib.suppress(BudgetError):
                applied = self._new_compactor(route, request, None).advance(request)
                return Prepared(_compacted_body(applied, request, route.key, body))
        return Prepared()

    def _room_warning(self, session: IncrementalCompactor) -> str:
        """Return a warning if a fixed budget leaves too little room beside the system text and tools, or else ""."""
        if self._room or self._budget - session.preamble >= min(MIN_ROOM, session.preamble / 2):
            return ""
        return (
            f"too little room to work: pass --budget +48k. The client's system text and tools take "
            f"{session.preamble:,} tokens, and the budget is {self._budget:,}"
        )

    def _analyse_in_background(self) -> None:
        """Analyse the cached conversations that have new segments, until none is left.

        Only one thread runs this at a time, so that it does not crowd out the requests.
        """
        while True:
            time.sleep(_PAUSE)
            if self._grown > 0.25:  # what left the cache is full of cycles, and the CLI has Python collect very rarely
                self._grown = 0.0
                gc.collect()
            with self._lock:
                conversation = next((known for known in reversed(self._cache) if known.needs_analysis), None)
                if not conversation:
                    self._is_analysing = False
                    return
                conversation.needs_analysis = False
            conversation.analyse_ahead()

    def _as_prepared(
        self, conversation: _Conversation, applied: Applied, request: Any, key: str, body: bytes
    ) -> Prepared:
        """Return the body and the figures for a request that has been planned, and log its warnings."""
        if not conversation.size and is_output(applied.episode.records):
            conversation.warn_once("own output", "its history is acmctl's own output, and is taken as the original")
        for topic, warning in applied.plan.warnings:
            conversation.warn_once(topic, warning)
        for warning in applied.episode.thread.warnings:
            conversation.warn_once(warning, warning)
        before = conversation.session.tokens
        after, preamble = applied.tokens if applied.edits else before, conversation.session.preamble
        compacted = bool(applied.edits) and self._is_new_compaction(conversation, applied)
        thread = applied.episode.thread
        one_shot = not thread.steps and all(segment.kind != "schemas" for segment in thread.segments)
        if compacted:
            log.info("conversation %s: %s -> %s tokens", conversation.opening[:8], f"{before:,}", f"{applied.tokens:,}")
        new = before - conversation.tokens if conversation.tokens else 0
        return Prepared(
            _compacted_body(applied, request, key, body),
            before,
            after,
            compacted,
            rewritten=after - preamble - new if compacted else 0,
            preamble=preamble,
            model=text_at(request, "model"),
            room_warning="" if one_shot else self._room_warning(conversation.session),
            hourly=compacted and lasts_an_hour(request, key),
            one_shot=one_shot,
        )

    def _is_new_compaction(self, conversation: _Conversation, applied: Applied) -> bool:
        """Return True the first time that this history is compacted to this budget.

        The same compaction may be made again after a side request or an eviction, and the provider has that one cached.
        """
        last = applied.episode.thread.segments[applied.plan.end - 1].record
        compaction = conversation.digests[last.number], conversation.session.budget
        with self._lock:
            is_new = compaction not in self._compactions
            _remember(self._compactions, compaction, None)
        return is_new

    def _take_from_cache(self, route: Route, request: dict[str, Any], user: str, named: bool) -> _Conversation:
        """Remove the conversation that a request continues from the cache and return it, or return a new one."""
        opening, history = opening_digest(route, request, user), request[route.key]
        with self._lock:
            alike = [known for known in reversed(self._cache) if known.opening == opening]
            shorter = (known for known in alike if len(known.digests) <= len(history) + 1)
            found = next((known for known in shorter if known.session.is_continued_by(request)), None)
            if found:
                self._cache.remove(found)
                found.in_use = True
        digests = prefix_digests(opening, history, found.digests if found else ())
        file = self._recorder.claim(opening, digests, history, route.key, named) if self._recorder else None
        if found and (found.file == file or not self._read_back_offer(file)):
            with found.analysis_lock:
                found.digests, found.file = digests, file
                return found
        with self._lock:
            past = next((self._evicted.pop(digest) for digest in reversed(digests) if digest in self._evicted), None)
        tokens, used, lowered, warned = past or _Evicted(0, 0, 0, alike[0].warned if alike else set())
        session = self._new_compactor(route, request, file, lowered)
        return _Conversation(opening, session, digests, file, lowered, used, tokens=tokens, warned=warned)

    def _read_back_offer(self, file: Path | None) -> str:
        """Return the sentence by which markers tell the agent how to read a recording, or nothing if it cannot."""
        return self._recorder.read_back(file) if self._recorder and file else ""

    def _new_compactor(self, route: Route, request: Any, file: Path | None, lowered: int = 0) -> IncrementalCompactor:
        """Return a stable-mode compactor for a conversation. `lowered` takes the place of the usual budget."""
        settings = Settings(
            lowered or self._budget,
            self._policy,
            tokenizer_for(self._tokenizer, text_at(request, "model")),
            stable=True,
            read_back=self._read_back_offer(file),
            waits_for_reply=True,
            read_back_of=self._recorder.offer_text if self._recorder and self._recorder.local and file else None,
        )
        room = 0 if lowered else self._room
        return IncrementalCompactor(settings, route.format, True, False, route.key, room, bool(self._room))

    def _record(
        self, conversation: _Conversation, route: Route, body: bytes, request: Any, applied: Applied | None
    ) -> None:
        """Write the request and its lineage to the conversation's recording, if recording is on."""
        if self._recorder and conversation.file:
            self._recorder.write(conversation.file, conversation.digests, body, request, route.key, applied)

    def _return_to_cache(self, conversation: _Conversation, size: int, tokens: int) -> None:
        """Put a conversation back in the cache with its new size, evict any excess, and start background analysis.

        With a `size` of 0 bytes it is not kept.
        """
        cached = conversation.tokens if conversation.size else 0
        self._grown += max((tokens - cached) / MAX_TOKENS, (size - conversation.size) / MAX_BYTES, 0)
        conversation.size, conversation.tokens = size, tokens
        conversation.in_use, conversation.needs_analysis = False, True
        with self._lock:
            previous_use, conversation.last_used = conversation.last_used, time.monotonic()
            if size:
                self._cache.append(conversation)
            while len(self._cache) > 1 and (
                len(self._cache) > MAX_CONVERSATIONS
                or sum(known.size for known in self._cache) > MAX_BYTES
                or sum(known.tokens for known in self._cache) > MAX_TOKENS
            ):
                # Where more conversations take turns than fit, evicting the oldest would make every request a miss.
                # So one that was away for longer than any in the cache does not displace them.
                stays_out = self._cache[-1] is conversation and 0 < previous_use < self._cache[0].last_used
                gone = self._cache.pop(-1 if stays_out else 0)
                _remember(
                    self._evicted,
                    gone.digests[-1],
                    _Evicted(gone.tokens, gone.last_used, gone.lowered_budget, gone.warned),
                )
            if not self._is_analysing:
                self._is_analysing = True
                threading.Thread(target=self._analyse_in_background, name="acmctl-study").start()


def _remember(recent: OrderedDict[Any, Any], key: Any, value: Any) -> None:
    """Store a value as the newest in a bounded map, and drop the oldest if the map is then too large."""
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > MAX_REMEMBERED:
        recent.popitem(last=False)


def _compacted_body(applied: Applied, request: dict[str, Any], key: str, body: bytes) -> bytes | None:
    """Return the request's body with the compaction's edits made, or None if there are no edits."""
    if not applied.edits:
        return None
    sent = applied.sent(request, key)
    text = dumps({**sent, key: list(sent[key].values())})
    if _ROUNDED.search(text) and _LONG_NUMBER.search(body):
        text = splice(body.decode(), {path[1:]: value for path, value in applied.edits.items()})
    return text.encode()
