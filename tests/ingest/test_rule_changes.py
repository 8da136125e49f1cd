"""A rules file speaks for its own scope, and its rules neither outlive it nor leave its folder."""

import json
import subprocess
from pathlib import Path

import pytest

from acmctl import Ledger
from tests.scanning.repositories import write

SIGN, LINT = "Always sign release tags.", "Never skip the linter."


def values(ledger, status="active", **options):
    return sorted(entry.value for entry in ledger.list(status, **options))


def injected(acmctl):
    call = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": ".", "transcript_path": "none.jsonl"}
    return acmctl("hook", "run", stdin=json.dumps(call).encode()).out


@pytest.mark.parametrize("level", ["project", "tenant", "user"])
def test_a_rules_file_revokes_nothing_of_another_scope(ledger, level):
    for name, text in [("a", SIGN), ("b", LINT), ("a", SIGN), ("b", "")]:
        write({"CLAUDE.md": text})
        ledger.ingest("CLAUDE.md", scope=f"{level}={name}")
    assert (values(ledger), values(ledger, "revoked")) == ([SIGN], [LINT])


def test_two_repositories_that_share_a_scope_keep_their_own_rules(acmctl, postgres, monkeypatch, tmp_path):
    url = postgres.new_ledger()
    for name, text in [("a", f"{SIGN}\n\n{LINT}"), ("b", LINT), ("b", "")]:
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
        monkeypatch.chdir(tmp_path / name)
        write({"CLAUDE.md": text})
        assert acmctl("ingest", ".", "--scope", "team=pay", "--ledger", url).code == 0
        assert values(Ledger(url)) == [SIGN, LINT]


@pytest.mark.parametrize("name", ["CLAUDE.md", "web/AGENTS.md", ".claude/rules/tags.md"])
@pytest.mark.parametrize("others", [{}, {"AGENTS.md": LINT}])
def test_a_deleted_file_loses_its_rules_when_its_folder_is_ingested(acmctl, name, others):
    write({name: SIGN} | others)
    acmctl("ingest", name, *others)
    Path(name).unlink()
    assert SIGN not in injected(acmctl)
    assert acmctl("ingest", ".").code == 0
    assert (values(Ledger()), values(Ledger(), "revoked")) == ([*others.values()], [SIGN])
    write({name: SIGN})
    acmctl("ingest", name)
    assert SIGN in values(Ledger())


def test_a_folder_speaks_only_for_its_own_files_and_scope(acmctl):
    write({"web/AGENTS.md": SIGN, "api/AGENTS.md": LINT})
    acmctl("ingest", ".")
    Path("web/AGENTS.md").unlink()
    acmctl("ingest", "api")
    acmctl("ingest", ".", "--scope", "team=pay")
    assert values(Ledger(), "revoked") == []


def test_a_renamed_file_keeps_its_rules_and_their_revocations(ledger):
    write({"CLAUDE.md": f"{SIGN}\n\n{LINT}"})
    ledger.ingest("CLAUDE.md")
    ledger.revoke(LINT)
    Path("CLAUDE.md").rename("AGENTS.md").touch()
    ledger.ingest("AGENTS.md")
    assert [(entry.value, entry.rules_files) for entry in ledger.list()] == [(SIGN, ("AGENTS.md",))]
    assert ledger.ingest("AGENTS.md").events == 0


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({"old/AGENTS.md": SIGN}, "old/"),
        ({"old/.claude/CLAUDE.md": SIGN}, "old/"),
        ({"old/CLAUDE.md": "@tags.md", "old/tags.md": SIGN}, "old/"),
        ({".claude/rules/a.md": f"---\npaths: [src/*.py, bin/*]\n---\n{SIGN}"}, "bin/*, src/*.py"),
        ({"old/.cursor/rules/a.mdc": f"---\nglobs: *.ts\n---\n{SIGN}"}, "old/*.ts"),
        ({".claude/CLAUDE.md": SIGN}, None),
        ({"CLAUDE.md": "@docs/tags.md", "docs/tags.md": SIGN}, None),
    ],
)
def test_a_rule_is_retrieved_with_the_paths_that_it_holds_for(acmctl, files, paths):
    write(files)
    ledger, copy, first = Ledger(), Ledger("copy.jsonl"), next(iter(files))
    ledger.ingest(first)
    copy.ingest([entry.to_json() for entry in ledger.list()])
    note = f"constraint; only for {paths}" if paths else "constraint"
    assert ledger.retrieve().lines == copy.retrieve().lines == [f"- {SIGN} ({note})"]
    assert ledger.ingest(first).events == 0


@pytest.mark.parametrize("scope", ["project", "user"])
def test_a_nested_rule_displaces_nothing_outside_its_folder(acmctl, scope):
    ledger = Ledger()
    ledger.add("repo.package_manager", "pnpm", scope=scope, at="2020-01-01")
    write({"old/AGENTS.md": "Use yarn."})
    ledger.ingest("old/AGENTS.md")
    ledger.confirm(next(entry.id for entry in ledger.list() if entry.value == "yarn"))
    assert {entry.value: entry.applies_to for entry in ledger.retrieve()} == {"pnpm": (), "yarn": ("old/",)}
    assert [finding for finding in ledger.audit().findings if finding.type == "conflict"] == []


def test_new_paths_reach_a_rule_and_do_not_bring_a_revoked_one_back(ledger):
    for paths in ("a/*", "b/*", "a/*"):
        write({"style.md": f"---\npaths: {paths}\n---\n{SIGN}\n\n{LINT}"})
        ledger.ingest("style.md")
        if paths == "b/*":
            ledger.revoke(LINT)
    assert [(entry.value, entry.applies_to) for entry in ledger.list()] == [(SIGN, ("a/*",))]


def test_an_audit_sets_no_rule_against_what_holds_for_other_paths(acmctl):
    rules = {"a": "Always sign release tags.", "b": "Never sign release tags."}
    write({f".claude/rules/{name}.md": f"---\npaths: {name}/*\n---\n{text}" for name, text in rules.items()})
    write({"old/AGENTS.md": "Use yarn.", "package.json": '{"packageManager": "pnpm@9.0.0"}'})
    ledger = Ledger()
    ledger.ingest([".claude/rules/a.md", ".claude/rules/b.md", "old/AGENTS.md"])
    assert ledger.audit(".", judge="rules").findings == []


@pytest.mark.parametrize("deleted", [True, False])
@pytest.mark.parametrize("shared", [True, False])
def test_an_imported_rule_ends_with_its_last_import(acmctl, deleted, shared):
    write({"CLAUDE.md": "@docs/tags.md", "docs/tags.md": SIGN, "AGENTS.md": "@docs/tags.md" if shared else ""})
    acmctl("ingest", "CLAUDE.md")
    Path("CLAUDE.md").unlink() if deleted else write({"CLAUDE.md": ""})
    acmctl("ingest", "." if deleted else "CLAUDE.md")
    assert values(Ledger()) == ([SIGN] if shared else [])
