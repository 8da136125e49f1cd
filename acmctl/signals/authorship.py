"""Tells the words that a person typed from all else that reaches a model in the user's role."""

import re
from collections.abc import Iterator

from acmctl.signals.harness import is_slash_command, launches_skill, stated_reason, unwrapped
from acmctl.signals.memory_block import without_memory
from acmctl.signals.roles import role_of
from acmctl.signals.sentences import own_lines
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace

_SENDER = (
    r"cron\w*|scheduled?r?|heartbeat|automat(?:ed|ion)|routine|webhook|system|subagent|inter-session"
    r"|(?:message )?from (?:an? |another )?(?:agent|teammate)|(?:agent|teammate)[ _-]message"
)
_NOT_TYPED = re.compile(
    rf"(?:\[[^\]\n]{{0,60}}\]\s*)?[\[<](?:{_SENDER})\b(?!-(?:reminder|instruction))"
    r"|(?:automation|heartbeat|(?:cron|scheduled) (?:job|task|run))(?: id)?:"
    r"|[^\n]{0,40}\b(?:you are running as|this is) an? (?:scheduled|automated|cron) (?:\w+ )?(?:job|task|run|message)"
    r"|read HEARTBEAT\.md|another \w+ session sent a message|\w+ hook feedback:"
    r"|implement the following plan:|---\nname: |\[important: the user has invoked",
    re.IGNORECASE,
)


def own_words(trace: ParsedTrace) -> Iterator[tuple[Segment, str]]:
    """Yield each message of the person's with only their own lines. Nothing else may become their rule."""
    for segment, text in user_texts(trace):
        if words := "\n".join(own_lines(text)).strip():
            yield segment, words


def user_texts(trace: ParsedTrace) -> Iterator[tuple[Segment, str]]:
    """Yield each message that the person sent, in order, with whatever they pasted into it.

    Prompts to a subagent, a scheduled job's prompts, other agents' messages and the text of a command or a skill all
    have the user's role, and are left out.
    """
    for episode in trace.episodes:
        if trace.format.is_subagent(episode):
            continue
        for before, segment in zip([None, *episode.thread.segments], episode.thread.segments, strict=False):
            if segment.source != "original":
                continue
            if segment.kind == "user" and not _is_expansion(segment, before):
                text = without_memory(unwrapped(segment.text))
                if not _NOT_TYPED.match(text.lstrip()):
                    yield segment, text
            elif segment.kind == "result" and segment.failed and role_of(segment) == "refusal":
                yield segment, without_memory(stated_reason(segment.text))


def _is_expansion(segment: Segment, before: Segment | None) -> bool:
    """True for the text of a skill or a slash command, which a client sends in the user's role."""
    if before and before.kind == "result":
        return launches_skill(before.text)
    return bool(before and before.kind == "user" and before.turn == segment.turn and is_slash_command(before.text))
