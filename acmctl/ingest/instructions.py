"""Finds lasting instructions in what the user typed. Most orders are meant once, so only clear wordings count."""

from collections.abc import Iterator

from acmctl.ingest.observations import Observation
from acmctl.signals.authorship import user_texts
from acmctl.signals.rules import own_topics, points_at_the_moment, rule_key, standing_cue, typed_kind
from acmctl.signals.sentences import is_cut_off, own_sentences
from acmctl.trace.reader import ParsedTrace

LONG_MESSAGE = 1500  # characters; a longer one is mostly a brief or a paste, and only its clear forms make candidates


def find_instructions(trace: ParsedTrace) -> Iterator[Observation]:
    """Yield an observation for each known topic, and for each other sentence that is worded as a lasting rule."""
    for segment, text in user_texts(trace):
        for sentence in own_sentences(text):
            if is_cut_off(sentence):
                continue
            cue = standing_cue(sentence)
            if cue == "weak" and (len(text) > LONG_MESSAGE or points_at_the_moment(sentence)):
                cue = ""
            topics = own_topics(sentence)
            entries = [(topic.key, topic.value, topic.kind) for topic in topics]
            if cue and not any(topic.whole for topic in topics):
                entries.append((rule_key(sentence), sentence, typed_kind(sentence)))
            for index, (key, value, kind) in enumerate(entries):
                weak = len(text) > LONG_MESSAGE or (cue != "strong" and index >= len(topics))
                yield Observation(
                    key,
                    value,
                    sentence,
                    segment.record.number,
                    segment.id,
                    kind,
                    source="user",
                    level="user" if key.startswith("user.") else "project",
                    confidence="medium" if weak else "high",
                    weak=weak,
                    call_id=segment.call_id or None,
                )
