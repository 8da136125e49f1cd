import pytest

from acmctl.signals.choices import chosen_options

LETTERS = "\n\nWe could:\n\n**A.** Poll\n**B.** Subscribe\n  to webhooks\n**C.** Wait\n\nWhich one?"
NUMBERS = "Done:\n1. Read\n2. Ran\n\n### 1. Poll\n\nIt is simple.\n\n### 2. Subscribe\n\nIt is fast.\n\nWhich?"


@pytest.mark.parametrize(
    ("reply", "answer", "chosen"),
    [
        (LETTERS, "b", ["**B.** Subscribe\n  to webhooks"]),
        (LETTERS, "a and c please", ["**A.** Poll", "**C.** Wait"]),
        (LETTERS, "only the third", ["**C.** Wait"]),
        (LETTERS, "write a test, I'd say", []),
        (LETTERS, "A quick fix is enough", []),
        (NUMBERS, "let's do 1", ["### 1. Poll\n\nIt is simple."]),
        (NUMBERS, "the second", ["### 2. Subscribe\n\nIt is fast."]),
        (NUMBERS, "use v1.2 of it", []),
    ],
)
def test_an_answer_picks_its_options(reply, answer, chosen):
    assert [reply[start:end].strip() for start, end in chosen_options(reply, answer)] == chosen
