"""What a scan reads in a file or an export, and what it finds there without a checkout."""

import json
from pathlib import Path

import pytest

from acmctl import scan
from acmctl.scanning.lines import read_lines
from acmctl.scanning.stores import read_export
from tests.scanning.repositories import moved, write

pytestmark = pytest.mark.usefixtures("acmctl")
LONG = "- Keep every migration in its own commit.\n"
KEY = "AKIAQ7R2M4XK9TZP3WBN"


def found(*paths):
    return [(one.type, one.file, one.line) for one in scan(paths or None).findings]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Rates are in src/tax.py.", 1),
        ("## `src/tax.py`", 1),
        ("| File | Holds |\n|---|---|\n| `src/tax.py` | Rates |", 3),
        ("```sh\npython src/tax.py\n```", 2),
        ("```\nsrc/\n├── main.py\n└── tax.py  # rates\n```", 4),
        ("---\npaths: a\n---\n<rules>\n> - See `src/tax.py`\n</rules>", 5),
        ("[rates]: src/tax.py", 1),
        ("<!--\n`src/tax.py`\n-->", None),
    ],
)
def test_every_line_that_a_model_is_shown_counts(text, line):
    moved({"CLAUDE.md": text})
    assert found() == ([("missing", "CLAUDE.md", line)] if line else [])


@pytest.mark.parametrize("tree", ["a/\n├── b/\n│   └── c.py\n└── d.py", "a/\n  b/\n    c.py\n  d.py"])
def test_an_entry_of_a_drawn_tree_has_its_folders(tree):
    assert [line.tree_path for line in read_lines(f"```\n{tree}\n```")] == ["a/", "a/b/", "a/b/c.py", "a/d.py"]


def test_a_repeat_counts_only_for_one_client():
    write({"CLAUDE.md": LONG, "AGENTS.md": LONG})
    assert found() == []
    write({"CLAUDE.md": f"@AGENTS.md\n\n{LONG}"})
    assert [type for type, *_ in found()] == ["duplicate"]


@pytest.mark.parametrize("format", [[], ["--json"], ["--report", "github"], ["--report", "junit"]])
def test_a_secret_is_found_and_never_printed(acmctl, format):
    write({"CLAUDE.md": f"Use postgres://postgres:postgres@localhost/app.\n\n<!-- key {KEY} -->\n"})
    done = acmctl("memory", "scan", *format)
    assert found() == [("secret", "CLAUDE.md", 3)]
    assert done.code == 1
    assert KEY not in done.out + done.err


def test_each_line_with_secrets_is_one_finding():
    write({"CLAUDE.md": f"{KEY} {KEY}\r\n\r\n{KEY}"})
    assert found() == [("secret", "CLAUDE.md", 1), ("secret", "CLAUDE.md", 3)]


def test_front_matter_that_is_no_yaml_spoils_nothing():
    moved({"CLAUDE.md": f"---\nname: {'[' * 7000}\n---\nRates are in `src/tax.py`."})
    assert found() == [("missing", "CLAUDE.md", 4)]


def test_a_name_stays_text(acmctl):
    write({"CLAUDE.md": "[a](<b\x1b[2J.md>)\n"})
    done = acmctl("memory", "scan")
    assert done.code == 1
    assert "\x1b" not in done.out


def test_what_a_client_will_not_load_is_a_note():
    write({"AGENTS.md": "a\n" * 16_000, "web/AGENTS.md": "b\n" * 500, "notes/MEMORY.md": "c\n" * 201})
    assert found(".", "notes") == [("oversize", "notes/MEMORY.md", 201), ("oversize", "web/AGENTS.md", 385)]
    assert found("notes/MEMORY.md") == [("oversize", "notes/MEMORY.md", 201)]


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: json.dumps({"results": rows}, indent=1),
        json.dumps,
        lambda rows: "\n".join(map(json.dumps, rows)),
    ],
)
def test_each_user_of_an_export_is_a_scope(save):
    rows = [
        {"id": "new", "memory": "Likes tea", "user_id": "ann", "created_at": "2026-03-01T00:00:00Z"},
        {"id": "his", "memory": "Likes tea", "user_id": "bo", "created_at": "2026-02-01T00:00:00Z"},
        {"id": "old", "memory": "likes tea.", "user_id": "ann", "created_at": "2026-01-01T00:00:00Z"},
    ]
    write({"store.json": save(rows)})
    assert [memory.scope[0][1] for memory in read_export(Path("store.json"), "store.json")] == ["ann", "bo", "ann"]
    assert [(one.type, one.ids) for one in scan("store.json").findings] == [("duplicate", ("old", "new"))]


def test_a_scan_that_could_not_read_everything_is_not_called_ok(acmctl):
    Path("CLAUDE.md").write_text("- Use pnpm.\n")
    Path("store.json").write_text("{")
    result = acmctl("memory", "scan", "CLAUDE.md", "store.json")
    assert (result.code, result.err.splitlines()[-1]) == (2, "scanned 1 memory in 1 file: incomplete.")
