"""Entries made by the `rules` of a policy."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from acmctl.ingest.found import Found
from acmctl.ingest.instructions import typed, without_memory
from acmctl.policy.memory import PLACEHOLDER, Rule
from acmctl.signals.actions import action
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace


def find_by_policy(trace: ParsedTrace, rules: Sequence[Rule]) -> Iterator[Found]:
    """In the order of the trace, and of the text within a segment, so that the last match of a key is the newest."""
    if not rules:
        return
    said = dict(typed(trace))
    for segment in trace.segments:
        texts = {"user": said.get(segment), "result": without_memory(segment.text) if segment.kind == "result" else ""}
        found = [
            pair
            for rule in rules
            if (text := texts[rule.where]) and _applies(rule, segment)
            for pair in _matches(rule, segment, text)
        ]
        yield from (one for _, one in sorted(found, key=lambda pair: pair[0]))


def _applies(rule: Rule, segment: Segment) -> bool:
    if rule.tool and not fnmatchcase(segment.tool_name.lower(), rule.tool.lower()):
        return False
    return not rule.command or bool(rule.command.matches(action(segment).command))


def _matches(rule: Rule, segment: Segment, text: str) -> Iterator[tuple[int, Found]]:
    for match in rule.pattern.matches(text):
        groups = match.groupdict("")
        key = _filled(rule.key, groups)
        value = _filled(rule.value, groups) if rule.value is not None else groups.get("value", match[0]).strip()
        if key and value and all(groups[name] for name in PLACEHOLDER.findall(rule.key)):
            found = Found(
                key,
                value,
                match[0],
                segment.record,
                segment.id,
                rule.kind,
                source="user" if rule.where == "user" else "tool",
                level=rule.scope,
                confidence=rule.confidence,
                call_id=segment.call_id or None,
            )
            yield match.start(), found


def _filled(template: str, groups: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda name: groups[name[1]], template).strip()
