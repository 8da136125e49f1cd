from pathlib import Path

import pytest

from acmctl import Finding, Ledger, run_checks, scan

JEST, VITEST = "- Always use jest for tests.\n", "- Always use vitest for tests.\n"
CASES = {
    "one file": ({"AGENTS.md": JEST + VITEST}, ["note"]),
    "under a heading": ({"AGENTS.md": f"## Testing\n\n{JEST}{VITEST}"}, ["note"]),
    "a known topic": ({"AGENTS.md": "- Use npm.\n- Use pnpm.\n"}, ["note"]),
    "a known topic under a heading": ({"AGENTS.md": "## Setup\n\n- Use npm.\n- Use pnpm.\n"}, ["note"]),
    "a known topic in paragraphs": (
        {"AGENTS.md": "## Setup\n\nNever commit logs.\n\nUse npm.\n\nUse pnpm.\n"},
        ["note"],
    ),
    "a known topic beside another": ({"AGENTS.md": "## Setup\n\n- Use npm.\n- Use uv.\n- Use pnpm.\n"}, ["note"]),
    "a known topic in the section before": (
        {"AGENTS.md": "## Shop\n\nNever commit logs.\n\nUse npm.\n\n## Admin\n\nUse pnpm.\n"},
        [],
    ),
    "a known topic for two subjects": ({"AGENTS.md": "## Shop\n- Use npm.\n## Admin\n- Use pnpm.\n"}, []),
    "a file and its copy": ({"AGENTS.md": JEST + VITEST, "CLAUDE.md": JEST + VITEST}, ["note"]),
    "two files": ({"AGENTS.md": f"# Guide\n\n{JEST}", "CLAUDE.md": f"# Checks\n\n{VITEST}"}, ["error"]),
    "two subjects": ({"AGENTS.md": f"## Shop\n\n{JEST}\n## Admin\n\n{VITEST}"}, []),
    "a narrower rule": ({"AGENTS.md": JEST, "web/AGENTS.md": VITEST}, []),
    "a list of bans": ({"AGENTS.md": "## Never\n\n- Commit logs\n", "CLAUDE.md": "- Always commit logs.\n"}, ["error"]),
    "rules that agree": (
        {"AGENTS.md": "- Use a non-admin account.\n", "CLAUDE.md": "- Never use an admin account.\n"},
        [],
    ),
}


@pytest.mark.parametrize(("files", "levels"), CASES.values(), ids=CASES)
def test_a_scan_and_an_audit_agree_on_rules_files(acmctl, files, levels):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    acmctl("ingest", *files)
    for command in (["scan"], ["audit"], ["audit", "--judge", "rules"], ["audit"]):
        done = acmctl("memory", *command, "--json")
        found = [row["level"] for row in done.rows if row["type"] in ("contradiction", "conflict")]
        assert (found, done.code) == (levels, int("error" in levels)), command


def test_a_pair_that_a_person_kept_is_not_reported_again(ledger):
    ledger.add("note.00000001", "Indent with tabs")
    ledger.add("note.00000002", "Indent with spaces")
    [conflict] = ledger.audit(judge="rules").findings
    ledger.confirm([entry.id for entry in conflict.entries])
    assert ledger.audit().findings == []


def test_a_later_verdict_does_not_hide_a_past_contradiction(ledger):
    ledger.add("note.00000001", "Indent with tabs", at="2025-01-01")
    ledger.add("note.00000002", "Indent with spaces", at="2025-01-02")
    ledger.audit(judge="rules")
    assert [finding.type for finding in ledger.audit(as_of="2025-01-03").findings] == ["contradiction"]


def test_a_check_a_scan_and_an_audit_return_one_kind_of_finding(acmctl):
    Path("AGENTS.md").write_text(f"# Guide\n\n{JEST}{VITEST}", "utf-8")
    acmctl("ingest", "AGENTS.md")
    findings = [*scan("AGENTS.md").findings, *Ledger().audit().findings, *run_checks("absent.check.yaml").findings]
    assert all(isinstance(finding, Finding) for finding in findings)
    assert [(finding.rule, Path(finding.file).name, finding.line) for finding in findings] == [
        ("contradiction", "AGENTS.md", 3),
        ("contradiction", "AGENTS.md", 4),
        ("bad-input", "absent.check.yaml", 1),
    ]
