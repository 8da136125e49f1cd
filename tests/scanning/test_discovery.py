"""Which files a scan reads, and what it does with those that it cannot."""

import json
import os
import re
from pathlib import Path

import pytest

from acmctl import scan
from acmctl.scanning.discovery import MAX_FILE_BYTES, Discovery
from tests.scanning.repositories import commit, git, moved, write

pytestmark = pytest.mark.usefixtures("acmctl")
RULE = "- Keep amounts in cents.\n"
STALE = "- Rates are in `src/tax.py`.\n"
LOADED = [
    *("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/api/a.md", "web/CLAUDE.md", "GEMINI.md"),
    *("AGENTS.md", "web/AGENTS.override.md", ".cursorrules", "web/.cursor/rules/a.mdc", ".clinerules/a.txt"),
    *(".github/copilot-instructions.md", ".github/instructions/a.instructions.md", "memory-bank/progress.md"),
]


def audiences():
    found = Discovery()
    found.add_repository(Path())
    return {file.name: file.applies_to for project in found.projects.values() for file in project.files.values()}


def notes_folder():
    return Path.home() / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd().resolve())) / "memory"


def test_each_clients_files_are_found_and_no_others():
    others = ["README.md", ".claude/notes/a.md", "node_modules/a/CLAUDE.md", "build/AGENTS.md", "sub/CLAUDE.md"]
    commit({".gitignore": "CLAUDE.local.md\n.claude/\nbuild/\n"})
    write(dict.fromkeys([*LOADED, *others, "sub/.git/HEAD"], RULE))
    assert sorted(scan().files) == sorted(LOADED)


def test_a_scan_from_a_folder_below_takes_the_repository(monkeypatch):
    moved({"CLAUDE.md": STALE})
    monkeypatch.chdir("src")
    assert [(one.file, one.subject) for one in scan().findings] == [("../CLAUDE.md", "src/tax.py")]


@pytest.mark.parametrize(
    ("name", "fields", "audience"),
    [
        ("web/AGENTS.md", "", ("web/",)),
        (".claude/rules/a.md", 'paths:\n  - "api/**"\n  - "*.sql"', ("*.sql", "api/**")),
        (".cursor/rules/a.mdc", "globs: *.{ts,tsx},*.css\nalwaysApply: false", ("*.css", "*.{ts,tsx}")),
        (".cursor/rules/a.mdc", "globs: *.ts\nalwaysApply: true", ()),
        (".cursor/rules/a.mdc", "description: Releases\nglobs:\nalwaysApply: false", (".cursor/rules/a.mdc",)),
        (".github/instructions/a.instructions.md", 'applyTo: "**"', ()),
        (".github/instructions/a.instructions.md", 'applyTo: "a/**,b/**"', ("a/**", "b/**")),
    ],
)
def test_a_rule_holds_where_its_client_loads_it(name, fields, audience):
    write({name: f"---\n{fields}\n---\n{RULE}"})
    assert audiences() == {name: audience}


@pytest.mark.parametrize(("name", "hops"), [("CLAUDE.md", 4), ("GEMINI.md", 5)])
def test_imports_are_followed_as_deep_as_the_client_does(name, hops):
    write({name: "@docs/1.md\n"} | {f"docs/{n}.md": f"@{n + 1}.md\n" for n in range(1, 7)} | {"docs/7.md": RULE})
    result = scan()
    assert result.files == (name, *(f"docs/{n + 1}.md" for n in range(hops)))
    assert any(f"{hops + 1} imports deep" in warning for warning in result.warnings)


def test_an_import_starts_at_its_own_file():
    commit({".claude/CLAUDE.md": "@docs/style.md\n", "docs/style.md": RULE})
    assert [(one.level, one.subject) for one in scan().findings] == [("error", "docs/style.md")]


def test_what_only_looks_like_an_import_or_a_link_is_none():
    text = "Ask @ann or ann@example.com about @types/node and `@gone.md`.\n\n```\n@gone.md [a](gone.md)\n```\n"
    commit({"CLAUDE.md": text + "<!-- @gone.md -->\nSee [this](https://example.com/a.md) and [that](#top).\n"})
    assert scan().findings == ()


def test_a_file_under_two_names_is_read_once():
    moved({"AGENTS.md": STALE})
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    assert [one.file for one in scan().findings] == ["AGENTS.md"]


def test_a_linked_folder_of_rules_is_followed_once():
    write({"shared/a.md": RULE, ".claude/rules/b.md": RULE})
    Path(".claude/rules/shared").symlink_to("../../shared")
    Path("shared/again").symlink_to("../.claude/rules")
    assert scan().files == (".claude/rules/b.md", "shared/a.md")


def test_auto_memory_is_checked_against_its_project_from_any_worktree(monkeypatch):
    moved({})
    topic = f"---\nname: rates\ntype: project\n---\n{STALE}"
    write(
        {notes_folder() / "MEMORY.md": "- [Rates](rates.md)\n- [Lost](lost.md)\n", notes_folder() / "rates.md": topic}
    )
    os.utime(notes_folder() / "rates.md")
    git("worktree", "add", "-q", "other")
    for folder in (".", "other"):
        monkeypatch.chdir(folder)
        assert [one.subject for one in scan().findings] == ["lost.md", "src/tax.py"]


def test_only_the_users_settings_move_auto_memory():
    write({"home/kept/MEMORY.md": RULE, ".claude/settings.json": json.dumps({"autoMemoryDirectory": "~/kept"})})
    assert scan().files == ()
    write({"home/.claude/settings.json": Path(".claude/settings.json").read_text()})
    assert scan().files == ("home/kept/MEMORY.md",)


def test_no_memory_files_is_no_failure(acmctl):
    done = acmctl("memory", "scan")
    assert (done.code, done.out) == (0, "")
    assert "No memory files found" in done.err


@pytest.mark.parametrize("installed", [True, False])
def test_without_git_a_missing_name_is_a_note(acmctl, monkeypatch, installed):
    if installed:
        write({"CLAUDE.md": STALE, "src/main.py": ""})
    else:
        moved({"CLAUDE.md": STALE})
        monkeypatch.setenv("PATH", "")
    done = acmctl("memory", "scan", "--json")
    assert (done.code, [row["level"] for row in done.rows]) == (0 if installed else 2, ["note"])
    assert ("git knows no history" if installed else "git could not be run") in done.err


def test_a_shallow_clone_is_named(acmctl):
    moved({"CLAUDE.md": STALE})
    git("clone", "-q", "--depth", "1", Path.cwd().as_uri(), "clone")
    done = acmctl("memory", "scan", "clone", "--json")
    assert (done.code, [row["level"] for row in done.rows]) == (2, ["note"])
    assert "fetch-depth: 0" in done.err


def link(name, target):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to(target)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda outside: link("AGENTS.md", outside), "AGENTS.md: leads out of"),
        (lambda outside: link(".claude/rules", outside.parent), ".claude/rules leads out of"),
        (lambda outside: write({"AGENTS.md": f"@{outside}\n"}), "leads out of"),
        (lambda outside: link("AGENTS.md", "AGENTS.md"), "AGENTS.md: cannot be read"),
        (lambda outside: link("AGENTS.md", "nowhere.md"), "AGENTS.md: cannot be read"),
        (lambda outside: write({"AGENTS.md": "@a.md\n", "a.md": "@AGENTS.md\n"}), "a.md:1: @AGENTS.md closes a loop"),
        (lambda outside: write({"AGENTS.md": "a" * (MAX_FILE_BYTES + 1)}), "AGENTS.md: is over 1 MB"),
        (lambda outside: write({"AGENTS.md": b"\x89PNG\r\n\x1a\n\0\0\0"}), "AGENTS.md: is a binary file"),
        (lambda outside: write({"AGENTS.md": b"ok\ncaf\xe9\n"}), "AGENTS.md:2: is not UTF-8"),
        (lambda outside: os.mkfifo("AGENTS.md"), "AGENTS.md: is not a regular file"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_is_scanned(acmctl, tmp_path_factory, spoil, cause):
    moved({"CLAUDE.md": STALE})
    outside = tmp_path_factory.mktemp("outside") / "private.md"
    outside.write_text("[a](a-private-name.md)\n")
    spoil(outside)
    done = acmctl("memory", "scan", "--json")
    assert (done.code, [row["subject"] for row in done.rows]) == (1, ["src/tax.py"])
    assert cause in done.err


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("gone.md", None, "no such file"),
        ("a.md", b"\x89PNG\r\n\x1a\n\0\0\0", "binary"),
        ("a.json", b'{"results": [', "not valid JSON"),
        ("a.json", b'[{"role": "user"}]', "no record of mem0"),
    ],
)
def test_a_bad_path_that_was_named_is_exit_2_and_the_rest_is_scanned(acmctl, name, data, cause):
    moved({"CLAUDE.md": STALE} | ({name: data} if data else {}))
    done = acmctl("memory", "scan", name, "CLAUDE.md", "--json")
    assert (done.code, len(done.rows)) == (2, 1)
    assert cause in done.err
