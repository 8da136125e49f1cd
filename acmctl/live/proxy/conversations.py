"""Compacts the requests of many conversations, which are told apart by their content. All state is a bounded cache."""

import contextlib
import gc
import hashlib
import logging
import re
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acmctl.base.errors import BudgetError
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.apply import Applied
from acmctl.compaction.incremental import IncrementalCompactor
from acmctl.compaction.originals import is_output
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.recall import command_offer
from acmctl.live.proxy.recording import Recorder
from acmctl.live.proxy.routes import Route
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.requests import unmarked
from acmctl.trace.jsontext import dumps, get, loads, splice, text_at

log = logging.getLogger("acmctl.proxy")

MOST_CONVERSATIONS, MOST_BYTES = 256, 64 * 2**20  # the second counts the bodies that the cache stands for
MOST_TOKENS = 4_000_000  # an analysed token takes some 60 bytes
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


@dataclass(eq=False)
class _Conversation:
    opening: str
    budget: int
    session: IncrementalCompactor
    file: Path | None
    size: int = 0
    tokens: int = 0
    end: int = 0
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

    def __init__(self, budget: int, policy: CompactPolicy, tokenizer: str, recorder: Recorder | None = None) -> None:
        self._budget, self._policy, self._tokenizer, self._recorder = budget, policy, tokenizer, recorder
        self._cache: list[_Conversation] = []  # the most recently used last
        self._studying = False
        self._grown = 0.0  # the share of the cache that was filled since garbage was last collected
        self._lock, self._claiming = threading.Lock(), threading.Lock()
        tokenizer_for(tokenizer).count("")  # loading a vocabulary stops every thread, so it is done before any starts

    def prepare(self, route: Route, body: bytes, refused: int = 0) -> Prepared:
        """`refused` is the size in tokens at which upstream has just refused this request."""
        try:
            request = loads(body)
        except ValueError:
            return Prepared()
        history = get(request, route.key)
        if not isinstance(history, list) or not history or not all(isinstance(item, dict) for item in history):
            return Prepared()
        conversation = self._take(route, request)
        if refused:
            budget = self._budget
            while budget > SHRINK * refused and budget > 1:  # fixed rungs, so that a restart comes to the same one
                budget = int(budget * SHRINK)
            conversation = self._new(conversation.opening, route, request, budget, conversation.file)
        try:
            applied = conversation.session.advance(request)
        except BudgetError as error:
            conversation.say_once(f"passed on whole, since {error}")
            self._record(conversation, route, request, None)
            self._put_back(conversation, 0 if refused else len(body), 0)
            return Prepared()
        self._record(conversation, route, request, applied)
        prepared = self._prepared(conversation, applied, request, route.key, body)
        self._put_back(conversation, len(body), prepared.before)
        return prepared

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
        for warning in applied.plan.warnings:
            conversation.say_once(warning)
        before = conversation.session.tokens
        compacted, conversation.end = applied.plan.end != conversation.end, applied.plan.end
        if not applied.edits:
            return Prepared(None, before, before)
        if compacted:
            log.info("conversation %s: %s -> %s tokens", conversation.opening[:8], f"{before:,}", f"{applied.tokens:,}")
        sent = applied.sent(request, key)
        text = dumps({**sent, key: list(sent[key].values())})
        if _ROUNDED.search(text) and _LONG_NUMBER.search(body):
            text = splice(body.decode(), {path[1:]: value for path, value in applied.edits.items()})
        return Prepared(text.encode(), before, applied.tokens, compacted)

    def _take(self, route: Route, request: dict[str, Any]) -> _Conversation:
        history = request[route.key]
        first = next((index for index, item in enumerate(history) if item.get("role") == "user"), 0)
        opening = hashlib.sha256(
            dumps([route, request.get("model"), unmarked(history[: first + 1])]).encode()
        ).hexdigest()
        with self._lock:
            alike = [known for known in reversed(self._cache) if known.opening == opening]
            if found := next((known for known in alike if known.session.is_continued_by(request)), None):
                self._cache.remove(found)
                found.taken = True
        if found:
            with found.studying:
                return found
        with self._claiming:
            file = self._recorder.claim(opening, request, route.key) if self._recorder else None
        conversation = self._new(opening, route, request, self._budget, file)
        conversation.said = alike[0].said if alike else conversation.said
        return conversation

    def _new(self, opening: str, route: Route, request: Any, budget: int, file: Path | None) -> _Conversation:
        tokenizer = tokenizer_for(self._tokenizer, text_at(request, "model"))
        read_back = command_offer(self._recorder.read_back(file)) if self._recorder and file else ""
        settings = Settings(budget, self._policy, tokenizer, True, read_back)
        return _Conversation(
            opening, budget, IncrementalCompactor(settings, route.format, True, False, route.key), file
        )

    def _record(self, conversation: _Conversation, route: Route, request: Any, applied: Applied | None) -> None:
        if self._recorder and conversation.file:
            self._recorder.write(conversation.file, request, route.key, applied)

    def _put_back(self, conversation: _Conversation, size: int, tokens: int) -> None:
        self._grown += max((tokens - conversation.tokens) / MOST_TOKENS, (size - conversation.size) / MOST_BYTES, 0)
        conversation.size, conversation.tokens = size, tokens
        conversation.taken, conversation.unstudied = False, True
        with self._lock:
            if size:
                self._cache.append(conversation)
            while len(self._cache) > 1 and (
                len(self._cache) > MOST_CONVERSATIONS
                or sum(known.size for known in self._cache) > MOST_BYTES
                or sum(known.tokens for known in self._cache) > MOST_TOKENS
            ):
                del self._cache[0]
            if not self._studying:
                self._studying = True
                threading.Thread(target=self._study, name="acmctl-study").start()
