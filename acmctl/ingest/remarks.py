"""Typed words that make no entry by themselves: a request that may come back, and the lifting of a rule."""

from collections.abc import Iterator
from functools import partial

from acmctl.ingest.instructions import LONG_MESSAGE
from acmctl.ingest.observations import Observation, Remark
from acmctl.memory.events import digest
from acmctl.signals.authorship import own_words
from acmctl.signals.lifting import lifts_in
from acmctl.signals.requests import requests_in
from acmctl.signals.rules import rule_key, standing_sentences, typed_kind
from acmctl.trace.formats.metadata import session_id, time_in
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace


def find_remarks(trace: ParsedTrace) -> Iterator[Observation]:
    """Yield an observation with a `remark` for each request and each lifting in the person's own words."""
    typed = {segment: text for segment, text in own_words(trace) if len(text) <= LONG_MESSAGE}
    for episode in trace.episodes:
        segments, records = episode.thread.segments, episode.all_records
        if not (messages := [segment for segment in segments if segment in typed]):
            continue
        first_reply = next((segment.text for segment in segments if segment.by_agent), "")
        ids = filter(None, [session_id(records), session_id(records[1:])])  # a fork's second header is its parent's
        session = tuple(ids) or (_message_digest(messages[0], first_reply),)
        last_rule = ""
        for segment in messages:
            text = typed[segment]
            marks = (*session, *(_message_digest(one) for one in (messages[0], segment) if time_in(one.record.value)))
            said = partial(Observation, record=segment.record.number, segment=segment.id, source="user")
            for clause, quote in requests_in(text):
                yield said(rule_key(clause), clause, quote, kind=typed_kind(clause), remark=Remark(marks))
            lifts = list(lifts_in(text))
            for lift in lifts:
                if subject := lift.subject or last_rule:
                    about = partial(said, rule_key(subject), subject, lift.sentence, remark=Remark(marks, lift.lifts))
                    yield from (about(level="project"), about(level="user"))
            last_rule = (standing_sentences(text) or ["" if lifts else last_rule])[-1]


def _message_digest(message: Segment, reply: str = "") -> str:
    """Return a name for a message that is the same in every fork and copy of its session."""
    parts = [message.text, reply, str(time_in(message.record.value))]
    return digest([part.encode(errors="replace").decode() for part in parts])[:16]
