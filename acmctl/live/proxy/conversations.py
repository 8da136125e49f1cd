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
from acmctl.live.proxy.identity import opening_of, prefix_digests
from acmctl.live.proxy.recording import Recorder
from acmctl.live.proxy.routes import Route
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.marks import lasts_an_hour
from acmctl.trace.jsontext import dumps, get, loads, splice, text_at

log = logging.getLogger("acmctl.proxy")

MOST_CONVERSATIONS, MOST_BYTES = 256, 64 * 2**20  # the second counts the bodies that the cache stands for
MOST_TOKENS = 4_000_000  # an analysed token takes some 60 bytes
MOST_REMEMBERED = 20_000  # evicted conversations, and as many compactions, at a few hundred bytes each
LEAST_ROOM = 16_000  # tokens; with less, a few files fill it and the agent reads them again and again
SHRINK = 0.75  # of the size that upstream refused
_LONG_NUMBER = re.compile(rb"[:,\[]\s{0,80}-?\d{19}")  # parsing would round it
_ROUNDED = re.compile(r"e\+?\d{2,3}[,\]}]")  # how it would then be written; much quicker to look for
_PAUSE = 0.005  # seconds for a request to leave, before its new segments are analysed


@dataclass(frozen=True)
class Prepared:
    body: bytes | None = None
    """None to send the request as it came."""
    before: int = 0
    after: int = 0
    """Tokens. Both are 0 for a body that holds no history."""
    compacted: bool = False
    """This request crossed the budget, and so misses the provider's cache."""
    rewritten: int = 0
    """The tokens that it writes to that cache, and that would have been read from it without the compaction."""
    preamble: int = 0
    model: str = ""
    cramped: str = ""
    """A warning, if the budget leaves too little room above the preamble."""
    hourly: bool = False
    """What it rewrites is cached for an hour, at a higher price."""
    one_shot: bool = False
    """It has neither a reply nor tools, like a request to a classifier, so it says nothing about the agent."""


class _Evicted(NamedTuple):
    """What is remembered of a conversation that has left the cache."""

    tokens: int
    used: float
    lowered: int
    said: set[str]


@dataclass(eq=False)
class _Conversation:
    opening: str
    session: IncrementalCompactor
    digests: list[bytes]
    file: Path | None
    lowered: int = 0
    """The budget that upstream's refusals have brought it down to, if any."""
    used: float = 0
    size: int = 0
    tokens: int = 0
    said: set[str] = field(default_factory=set)
    studying: threading.Lock = field(default_factory=threading.Lock)
    taken: bool = False
    unstudied: bool = False

    def study(self) -> None:
        """Do the next compaction's analysis while upstream answers, until a request wants the conversation."""
        with self.studying, contextlib.suppress(Exception):  # a fault comes up again in that request, which reports it
            while not self.taken and threading.main_thread().is_alive() and self.session.study_next():
                pass

    def say_once(self, message: str) -> None:
        if (sort := message[:24]) not in self.said:
            self.said.add(sort)
            log.warning("conversation %s: %s", self.opening[:8], message)


class Conversations:
    """Safe to call from many threads. A conversation is out of the cache while a request works on it."""

    def __init__(
        self, budget: int, policy: CompactPolicy, tokenizer: str, recorder: Recorder | None = None, room: int = 0
    ) -> None:
        """With `room`, a conversation's budget is raised to that much above its system text and tool schemas."""
        self._room = room
        self._budget, self._policy, self._tokenizer, self._recorder = budget, policy, tokenizer, recorder
        self._cache: list[_Conversation] = []  # the most recently used last
        self._evicted: OrderedDict[bytes, _Evicted] = OrderedDict()  # by the digest of the last history
        self._compactions: OrderedDict[tuple[bytes, int], None] = OrderedDict()  # each with its budget
        self._studying = False
        self._grown = 0.0  # the share of the cache that was filled since garbage was last collected
        self._lock = threading.Lock()
        tokenizer_for(tokenizer).count("")  # loading a vocabulary stops every thread, so it is done before any starts

    def prepare(self, route: Route, body: bytes, refused: int = 0, user: str = "", named: bool = False) -> Prepared:
        """`refused` is the size in tokens at which upstream has just refused this request.

        `user` tells senders apart, as their credentials do. Only a hash of it is kept. With `named`, it stands for one
        person, so a history that parts from an earlier one is a rewind.
        """
        try:
            request = loads(body)
        except ValueError:
            return Prepared()
        history = get(request, route.key)
        if not isinstance(history, list) or not history or not all(isinstance(item, dict) for item in history):
            return Prepared()
        if route.counts:
            return self._counted(route, request, body)
        conversation = self._take(route, request, user, named)
        if refused:
            with contextlib.suppress(BudgetError):  # this measures its system text, in case it has left the cache
                conversation.session.advance(request)
            budget = self._lowered(conversation.session, refused)
            session = self._session(route, request, conversation.file, budget)
            conversation = _Conversation(conversation.opening, session, conversation.digests, conversation.file, budget)
        try:
            applied = conversation.session.advance(request)
        except BudgetError as error:
            conversation.say_once(f"passed on whole, since {error}")
            self._record(conversation, route, body, request, None)
            self._put_back(conversation, 0 if refused else len(body), 0)
            return Prepared(cramped=self._cramped(conversation.session))
        prepared = self._prepared(conversation, applied, request, route.key, body)
        self._record(conversation, route, body, request, applied)
        self._put_back(conversation, len(body), prepared.before)
        return prepared

    def _lowered(self, session: IncrementalCompactor, refused: int) -> int:
        """The budget to try after a refusal. It is one of fixed rungs, so that a restart comes to the same one."""
        uncut = session.system_tokens if self._room else 0
        room = max(self._budget - uncut, self._room)
        while room > SHRINK * (refused - uncut) and room > 1:
            room = int(room * SHRINK)
        return uncut + room

    def _counted(self, route: Route, request: dict[str, Any], body: bytes) -> Prepared:
        """A history is counted as it would be sent. A lone message is a file or an output that the client measures."""
        if len(request[route.key]) > 1:
            with contextlib.suppress(BudgetError):
                applied = self._session(route, request, None).advance(request)
                return Prepared(_written(applied, request, route.key, body))
        return Prepared()

    def _cramped(self, session: IncrementalCompactor) -> str:
        if self._room or self._budget - session.preamble >= min(LEAST_ROOM, session.preamble / 2):
            return ""
        return (
            f"too little room to work: pass --budget +48k. The client's system text and tools take "
            f"{session.preamble:,} tokens, and the budget is {self._budget:,}"
        )

    def _study(self) -> None:
        """One thread at a time runs this, so that many conversations do not crowd out the requests."""
        while True:
            time.sleep(_PAUSE)
            if self._grown > 0.25:  # what left the cache is full of cycles, and the CLI has Python collect very rarely
                self._grown = 0.0
                gc.collect()
            with self._lock:
                conversation = next((known for known in reversed(self._cache) if known.unstudied), None)
                if not conversation:
                    self._studying = False
                    return
                conversation.unstudied = False
            conversation.study()

    def _prepared(self, conversation: _Conversation, applied: Applied, request: Any, key: str, body: bytes) -> Prepared:
        if not conversation.size and is_output(applied.episode.records):
            conversation.say_once("its history is acmctl's own output, and is taken as the original")
        for warning in applied.warnings:
            conversation.say_once(warning)
        before = conversation.session.tokens
        after, preamble = applied.tokens if applied.edits else before, conversation.session.preamble
        compacted = bool(applied.edits) and self._is_new_compaction(conversation, applied)
        thread = applied.episode.thread
        one_shot = not thread.steps and all(segment.kind != "schemas" for segment in thread.segments)
        if compacted:
            log.info("conversation %s: %s -> %s tokens", conversation.opening[:8], f"{before:,}", f"{applied.tokens:,}")
        new = before - conversation.tokens if conversation.tokens else 0
        return Prepared(
            _written(applied, request, key, body),
            before,
            after,
            compacted,
            rewritten=after - preamble - new if compacted else 0,
            preamble=preamble,
            model=text_at(request, "model"),
            cramped="" if one_shot else self._cramped(conversation.session),
            hourly=compacted and lasts_an_hour(request, key),
            one_shot=one_shot,
        )

    def _is_new_compaction(self, conversation: _Conversation, applied: Applied) -> bool:
        """False for one that is only made again, after a side request or an eviction. The provider has it cached."""
        last = applied.episode.thread.segments[applied.plan.end - 1].record
        compaction = conversation.digests[last.number], conversation.session.budget
        with self._lock:
            is_new = compaction not in self._compactions
            _remember(self._compactions, compaction, None)
        return is_new

    def _take(self, route: Route, request: dict[str, Any], user: str, named: bool) -> _Conversation:
        opening, history = opening_of(route, request, user), request[route.key]
        with self._lock:
            alike = [known for known in reversed(self._cache) if known.opening == opening]
            shorter = (known for known in alike if len(known.digests) <= len(history) + 1)
            found = next((known for known in shorter if known.session.is_continued_by(request)), None)
            if found:
                self._cache.remove(found)
                found.taken = True
        digests = prefix_digests(opening, history, found.digests if found else ())
        file = self._recorder.claim(opening, digests, history, route.key, named) if self._recorder else None
        if found and (found.file == file or not self._offer(file)):
            with found.studying:
                found.digests, found.file = digests, file
                return found
        with self._lock:
            past = next((self._evicted.pop(digest) for digest in reversed(digests) if digest in self._evicted), None)
        tokens, used, lowered, said = past or _Evicted(0, 0, 0, alike[0].said if alike else set())
        session = self._session(route, request, file, lowered)
        return _Conversation(opening, session, digests, file, lowered, used, tokens=tokens, said=said)

    def _offer(self, file: Path | None) -> str:
        return self._recorder.read_back(file) if self._recorder and file else ""

    def _session(self, route: Route, request: Any, file: Path | None, lowered: int = 0) -> IncrementalCompactor:
        settings = Settings(
            lowered or self._budget,
            self._policy,
            tokenizer_for(self._tokenizer, text_at(request, "model")),
            stable=True,
            read_back=self._offer(file),
            waits_for_reply=True,
            read_back_of=self._recorder.offer_text if self._recorder and self._recorder.local and file else None,
        )
        room = 0 if lowered else self._room
        return IncrementalCompactor(settings, route.format, True, False, route.key, room, bool(self._room))

    def _record(
        self, conversation: _Conversation, route: Route, body: bytes, request: Any, applied: Applied | None
    ) -> None:
        if self._recorder and conversation.file:
            self._recorder.write(conversation.file, conversation.digests, body, request, route.key, applied)

    def _put_back(self, conversation: _Conversation, size: int, tokens: int) -> None:
        cached = conversation.tokens if conversation.size else 0
        self._grown += max((tokens - cached) / MOST_TOKENS, (size - conversation.size) / MOST_BYTES, 0)
        conversation.size, conversation.tokens = size, tokens
        conversation.taken, conversation.unstudied = False, True
        with self._lock:
            previous_use, conversation.used = conversation.used, time.monotonic()
            if size:
                self._cache.append(conversation)
            while len(self._cache) > 1 and (
                len(self._cache) > MOST_CONVERSATIONS
                or sum(known.size for known in self._cache) > MOST_BYTES
                or sum(known.tokens for known in self._cache) > MOST_TOKENS
            ):
                # Where more conversations take turns than fit, evicting the oldest would make every request a miss.
                # So one that was away for longer than any in the cache does not displace them.
                stays_out = self._cache[-1] is conversation and 0 < previous_use < self._cache[0].used
                gone = self._cache.pop(-1 if stays_out else 0)
                _remember(self._evicted, gone.digests[-1], _Evicted(gone.tokens, gone.used, gone.lowered, gone.said))
            if not self._studying:
                self._studying = True
                threading.Thread(target=self._study, name="acmctl-study").start()


def _remember(recent: OrderedDict[Any, Any], key: Any, value: Any) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > MOST_REMEMBERED:
        recent.popitem(last=False)


def _written(applied: Applied, request: dict[str, Any], key: str, body: bytes) -> bytes | None:
    """The body to send, or None for the one that came."""
    if not applied.edits:
        return None
    sent = applied.sent(request, key)
    text = dumps({**sent, key: list(sent[key].values())})
    if _ROUNDED.search(text) and _LONG_NUMBER.search(body):
        text = splice(body.decode(), {path[1:]: value for path, value in applied.edits.items()})
    return text.encode()
