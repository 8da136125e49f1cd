"""Which of the ranked entries a budget holds, and their text."""

from acmctl.base.tokens import tokenizer_for
from acmctl.memory import prompt
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event
from acmctl.memory.retrieval.ranking import Ranking
from acmctl.policy.memory import MemoryPolicy


def lines_of(ranking: Ranking, entries: list[Entry]) -> dict[str, str]:
    """Return each entry's line for the prompt, by id."""
    active = {entry.id: entry for entry in ranking.visible if entry.status == "active"}
    return {
        entry.id: prompt.line(entry, [active[name] for name in entry.conflicts_with if name in active])
        for entry in entries
    }


def shortest_lines(events: list[Event], policy: MemoryPolicy) -> dict[str, int]:
    """Return, for each key, the fewest tokens that one of its lines could take, without replaying events."""
    said = [(event.key, event.value) for event in events if event.value is not None]
    lines = [f"- {value}" if prompt.is_unkeyed(key) else f"- {policy.canonical(key)}: {value}" for key, value in said]
    shortest: dict[str, int] = {}
    for (key, _), tokens in zip(said, tokenizer_for().counts(lines), strict=True):
        shortest[key] = min(tokens, shortest.get(key, tokens))
    return shortest


def fit_to_budget(lines: dict[str, str], budget: int, wanted: int, counted_all: bool) -> tuple[set[str], str]:
    """Return the ids of the entries that fit in the budget, and their text for the prompt."""

    def block(shown: dict[str, str]) -> str:
        """Return the prompt block with these entries, and the count of those left out."""
        return prompt.block([*shown.values()], wanted - len(shown), counted_all)

    text = block(lines)
    if len(text.encode()) <= budget:  # no token is shorter than a byte, so the vocabulary need not be loaded
        return set(lines), text
    tokenizer = tokenizer_for()
    if len(text) < 50 * budget and tokenizer.count(text) <= budget:
        return set(lines), text
    taken = pack_lines(lines, budget)[0]
    while tokenizer.count(text := block(taken)) > budget:
        if not taken:
            return set(), ""
        taken.popitem()
    return set(taken), text


def pack_lines(lines: dict[str, str], budget: int) -> tuple[dict[str, str], int]:
    """Return the lines that fit in the budget, in order and skipping any that is too long, and the tokens left."""
    tokenizer = tokenizer_for()
    taken, room = {}, budget - tokenizer.count(prompt.block([], prompt.MOST_COUNTED))
    sizes = tokenizer.counts([f"{line}\n" for line in lines.values()])
    for (name, line), tokens in zip(lines.items(), sizes, strict=True):
        if tokens <= room:
            taken[name], room = line, room - tokens
    return taken, room
