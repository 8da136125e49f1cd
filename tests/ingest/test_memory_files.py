"""Memory files in the ledger: whose word each is, and what counts as one memory."""

import json
import shutil
from pathlib import Path

import pytest

from acmctl import Ledger, scan
from tests.scanning.repositories import moved, write

TOPIC = "---\nname: installs\ntype: feedback\n---\nUse yarn.\n\n**Why:** it was quicker.\n\n**How to apply:** always.\n"
NOTE = "The staging database is rebuilt every night."


@pytest.fixture
def ledger(acmctl):
    return Ledger()


def values(ledger, status="active"):
    return sorted(entry.value for entry in ledger.list(status))


@pytest.mark.parametrize("together", [True, False])
def test_two_rules_files_conflict_while_both_say_so(acmctl, ledger, together):
    write({"CLAUDE.md": "Use pnpm.\n", "AGENTS.md": "Use yarn.\n"})
    for files in [["CLAUDE.md", "AGENTS.md"]] if together else [["AGENTS.md"], ["CLAUDE.md"], ["AGENTS.md"]]:
        acmctl("ingest", *files)
    done = acmctl("memory", "audit")
    assert (done.code, values(ledger)) == (1, ["pnpm", "yarn"])
    assert "AGENTS.md and CLAUDE.md disagree" in done.out
    assert [(one.type, one.level) for one in scan().findings] == [("contradiction", "error")]
    write({"AGENTS.md": "Use pnpm.\n"})
    acmctl("ingest", "AGENTS.md")
    assert (acmctl("memory", "audit").code, values(ledger)) == (0, ["pnpm"])


@pytest.mark.parametrize(("other", "code"), [("AGENTS.md", 1), ("legacy/AGENTS.md", 0)])
def test_opposed_sentences_of_two_rules_files_fail_a_scan_and_an_audit(acmctl, other, code):
    write({"CLAUDE.md": "- Always sign release tags.\n", other: "- Never sign release tags.\n"})
    acmctl("ingest", "CLAUDE.md", other)
    assert [acmctl("memory", verb).code for verb in ("scan", "audit")] == [code, code]
    write({other: "- Always sign release tags.\n"})
    acmctl("ingest", other)
    assert [acmctl("memory", verb).code for verb in ("scan", "audit")] == [0, 0]


def test_an_agents_note_is_not_the_users_word(acmctl, ledger):
    write({"CLAUDE.md": "Use pnpm.\n", "memory/installs.md": TOPIC, "memory/MEMORY.md": "- Use npm.\n"})
    acmctl("ingest", "CLAUDE.md", "memory")
    assert (values(ledger), values(ledger, "revoked")) == (["pnpm"], [])
    assert [entry.source for entry in ledger.list("candidate")] == ["agent_inference"] * 2


def test_a_folder_gives_its_notes_and_not_the_readme_beside_them(acmctl, ledger):
    write({"a/MEMORY.md": "- [Tools](tools.md)\n", "a/tools.md": "Use yarn.\n", "a/README.md": "Use bun.\n"})
    write({"b/activeContext.md": "We are adding a cache.\n", "b/progress.md": "Login works now.\n"})
    acmctl("ingest", "a", "b")
    assert (
        values(ledger, "all") == values(ledger, "candidate") == ["Login works now.", "We are adding a cache.", "yarn"]
    )


def test_a_topic_file_is_one_memory_and_an_index_line_none(acmctl, ledger):
    write({"memory/installs.md": TOPIC, "memory/MEMORY.md": "# Memory\n\n- [Installs](installs.md) — use yarn\n"})
    acmctl("ingest", "memory")
    assert values(ledger, "all") == [TOPIC.partition("\n---\n")[2].strip()]
    assert scan("memory").memories == 1


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("memory-bank/decisions.md", "# Decisions"),
        ("copy/activeContext.md", "# Active context"),
        (".aider.chat.history.md", ""),
        ("saved.md", "# aider chat started at 2026-01-05 10:00:00\n\n#### add a cache"),
    ],
)
def test_a_memory_bank_and_a_chat_are_not_the_users_constraints(ledger, name, opening):
    write({name: f"{opening}\n\n- Never cache a failed request.\n- Use yarn.\n"})
    ledger.add("editor", "vim")
    ledger.ingest(name)
    assert [e.value for e in ledger.list("all") if e.source == "user" or e.kind == "constraint"] == ["vim"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_sentence_from_a_file_and_from_a_write_is_one_entry(ledger, order):
    write({"MEMORY.md": f"# Memory\n\n- {NOTE}\n", "writes.jsonl": json.dumps({"content": NOTE, "scope": "project"})})
    for name in ["MEMORY.md", "writes.jsonl"][::order]:
        ledger.ingest(name)
    assert values(ledger, "all") == [NOTE]


def test_a_released_ledger_keeps_its_state_and_its_keys(acmctl):
    """0.1.0 wrote the ledger from these files. It let the later rules file win, and gave the note a key of its own."""
    Path(".acmctl").mkdir()
    shutil.copy(Path(__file__).with_name("rules-files-v1.jsonl"), ".acmctl/ledger.jsonl")
    ledger = Ledger()
    assert (values(ledger), values(ledger, "revoked")) == ([NOTE, "yarn"], ["pnpm"])
    write({"CLAUDE.md": "Use pnpm.\n", "AGENTS.md": "Use yarn.\n", "MEMORY.md": f"- {NOTE}\n"})
    write({"writes.jsonl": json.dumps({"content": NOTE, "scope": "project"})})
    ledger.ingest(["MEMORY.md", "writes.jsonl"])
    assert (values(ledger), values(ledger, "all")) == ([NOTE, "yarn"], [NOTE, "pnpm", "yarn"])


def test_imports_are_ingested_with_their_file(ledger):
    write(
        {"CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Use pnpm.\n", "MEMORY.md": "@b.md\n", "b.md": "Use uv.\n"}
    )
    ledger.ingest(["CLAUDE.md", "MEMORY.md"])
    assert [(entry.value, list(entry.rules_files)) for entry in ledger.list()] == [("pnpm", ["docs/style.md"])]


def test_audit_finds_in_a_rule_what_a_scan_does(ledger):
    rules = ["Keep rates in `src/tax.py`.", "Always read src/tax.py first. <!-- acmctl: ignore -->"]
    moved({"CLAUDE.md": "\n\n".join([*rules, "Never import `src/tax.py`."])})
    ledger.ingest("CLAUDE.md")
    [scanned], [audited] = scan().findings, ledger.audit(".").findings
    assert (audited.type, audited.entries[0].value) == ("missing", rules[0])
    assert audited.message == f"{scanned.message} ({scanned.evidence})"
