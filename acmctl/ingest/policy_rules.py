"""Entries made by the `rules` of a policy."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from acmctl.ingest.observations import Observation
from acmctl.policy.memory import PLACEHOLDER, Rule
from acmctl.signals.actions import action
from acmctl.signals.authorship import user_texts
from acmctl.signals.code_mode import unfolded
from acmctl.signals.memory_block import without_memory
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace


def find_by_policy(trace: ParsedTrace, rules: Sequence[Rule]) -> Iterator[Observation]:
    """Yield an observation for each match of a policy's rule, in text order, so that the last is the newest."""
    if not rules:
        return
    typed = dict(user_texts(trace))
    for segment in unfolded(trace.segments):
        texts = {"user": typed.get(segment), "result": without_memory(segment.text) if segment.kind == "result" else ""}
        matches = [
            pair
            for rule in rules
            if (text := texts[rule.where]) and _applies(rule, segment)
            for pair in _matches(rule, segment, text)
        ]
        yield from (one for _, one in sorted(matches, key=lambda pair: pair[0]))


def _applies(rule: Rule, segment: Segment) -> bool:
    """Return True if the segment has the tool and the command that the rule is limited to."""
    if rule.tool and not fnmatchcase(segment.tool_name.lower(), rule.tool.lower()):
        return False
    return not rule.command or bool(rule.command.matches(action(segment).command))


def _matches(rule: Rule, segment: Segment, text: str) -> Iterator[tuple[int, Observation]]:
    """Yield the offset and the observation of each match of the rule in the text."""
    for match in rule.pattern.matches(text):
        groups = match.groupdict("")
        key = _filled(rule.key, groups)
        value = _filled(rule.value, groups) if rule.value is not None else groups.get("value", match[0]).strip()
        if key and value and all(groups[name] for name in PLACEHOLDER.findall(rule.key)):
            observation = Observation(
                key,
                value,
                match[0],
                segment.record.number,
                segment.id,
                rule.kind,
                source="user" if rule.where == "user" else "tool",
                level=rule.scope,
                confidence=rule.confidence,
                call_id=segment.call_id or None,
            )
            yield match.start(), observation


def _filled(template: str, groups: dict[str, str]) -> str:
    """Return the template with each placeholder replaced by the match's group of that name."""
    return PLACEHOLDER.sub(lambda name: groups[name[1]], template).strip()
