"""Text output stops at 20 notes and says so, while `--json` has all of them."""

from pathlib import Path

import pytest


def scan(acmctl, count):
    rules = [f"- Keep every migration of service{number} in its own commit.\n" for number in range(count)]
    Path("AGENTS.md").write_text("".join(rules * 2))
    return ("memory", "scan"), "duplicate"


def audit(acmctl, count):
    for number in range(count):
        acmctl("memory", "add", f"editor{number}", "vim")
        acmctl("memory", "add", f"editor{number}", "helix")
    return ("memory", "audit"), "settled"


@pytest.mark.parametrize("count", [20, 21])
@pytest.mark.parametrize("prepare", [scan, audit])
def test_text_shows_twenty_notes_and_json_has_all(acmctl, prepare, count):
    command, finding_type = prepare(acmctl, count)
    done = acmctl(*command)
    assert sum("note" in line.replace(":", " ").split() for line in done.out.splitlines()) == 20
    assert ("--json has all" in done.err) == (count > 20)
    assert [row["type"] for row in acmctl(*command, "--json").rows] == [finding_type] * count
