from pathlib import Path

import pytest

from acmctl.scanning.rules_files import find_rules, is_rules_file

GUIDE = """\
---
note: Always apply this.
---
# Shop

The shop sells hats.

- [Use the API](#api)

<!-- Never read this. -->

## Workflow

- Use pnpm, not npm.
- Run tests with `make test` before you open a
  pull request.

```sh
# Always run both
make a
```

## Do not

- Use yarn.

When you change the schema:

1. Add a migration.
"""


def entries(text, name=""):
    return [(rule.key.partition(".")[0], rule.value, rule.kind) for rule in find_rules(text, Path(name))]


def test_names_of_rules_files():
    assert all(map(is_rules_file, ["CLAUDE.md", "a/b.MDC", ".cursorrules", "AGENTS.md.txt"]))
    assert not any(map(is_rules_file, ["notes.txt", "memory.jsonl", "md"]))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_rule_is_understood_alone_and_quotes_its_lines(ending):
    text = GUIDE.replace("\n", ending)
    rules = find_rules(text)
    assert [(rule.value, rule.line) for rule in rules] == [
        ("pnpm", 14),
        ("make test", 15),
        ("Workflow: Run tests with `make test` before you open a pull request.", 15),
        ("Do not: Use yarn.", 25),
        ("When you change the schema: Add a migration.", 29),
    ]
    assert all(rule.quote and rule.quote in text for rule in rules)


def test_a_second_value_of_a_topic_stays_as_text():
    assert entries("- Use npm.\n- Use bun.") == [("repo", "npm", "constraint"), ("rule", "Use bun.", "constraint")]


def test_a_command_completes_its_sentence():
    assert entries("Always format with:\n\n```\nmake fmt\n```")[0][1] == "Always format with: `make fmt`"


def test_items_of_a_memory_file_are_facts_and_lessons():
    items = "- The queue is Redis.\n- Never flush it."
    assert entries(items, "MEMORY.md") == [
        ("note", "The queue is Redis.", "fact"),
        ("note", "Never flush it.", "lesson"),
    ]
    assert [kind for *_, kind in entries(f"# Shop memory\n{items}")] == ["fact", "lesson"]


def test_what_acmctl_wrote_is_no_rule():
    assert find_rules("<acmctl-memory>\n\n- Never push to main.\n</acmctl-memory>") == []


def test_deep_emphasis_is_read():
    assert entries("*" * 3000 + "Never push it" + "*" * 3000) == [("rule", "Never push it", "constraint")]


@pytest.mark.parametrize(
    ("old", "new"), [("\n- ", "\n• "), ("\n- ", "\n– "), (" ", "\xa0"), ("\n", " \r\n"), ("\n", "\r")]
)
def test_a_file_from_a_word_processor_gives_the_same_rules(old, new):
    clean, saved = ([(r.key, r.value, r.line) for r in find_rules(text)] for text in (GUIDE, GUIDE.replace(old, new)))
    assert clean and saved == clean
