"""The judge that needs no model: two statements of the same words, of which one denies or picks differently."""

from acmctl.scan.judges.protocol import Verdict
from acmctl.signals.topics import find_topics


def judge(older: str, newer: str, /) -> Verdict:
    before = {topic.key: topic.value for topic in find_topics(older)}
    for topic in find_topics(newer):
        if before.get(topic.key, topic.value) != topic.value:
            return Verdict(True, f"{before[topic.key]} against {topic.value}")
    return Verdict(False)
