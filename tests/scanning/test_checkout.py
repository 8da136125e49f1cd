"""Stale names, against small repositories with real histories."""

import json
import os
from pathlib import Path

import pytest

from acmctl import scan
from tests.scanning.repositories import commit, git, moved, write

pytestmark = pytest.mark.usefixtures("acmctl")


def found():
    return [(one.type, one.level, one.subject) for one in scan(".").findings]


def only():
    [finding] = scan(".").findings
    return finding


def package(**fields):
    return json.dumps(fields, indent=2)


def remove(*paths):
    git("rm", "-rq", *paths)
    commit({}, "Remove")


@pytest.mark.parametrize(
    "text",
    [
        "Rates are in `src/tax.py`.\n",
        "Rates are in src/tax.py, as ever.\n",
        "| Rates | src/tax.py |\n",
        "```sh\npython src/tax.py\n```\n",
        "```\nsrc/\n├── main.py\n└── tax.py  # rates\n```\n",
        "See [the rates](src/tax.py).\n",
    ],
)
def test_a_moved_file_is_one_error_with_its_commit_and_new_name(text):
    moved({"CLAUDE.md": text})
    finding = only()
    assert (finding.type, finding.level) == ("missing", "error")
    assert '"Rename"' in finding.evidence
    assert finding.evidence.endswith("is now src/levy.py")


def test_a_file_is_followed_through_two_moves():
    moved({"CLAUDE.md": "Rates are in `src/tax.py`.\n"})
    git("mv", "src/levy.py", "src/duty.py")
    commit({})
    assert only().replacement == "src/duty.py"


def test_a_folder_moves_with_most_of_its_files():
    commit({"lib/api/a.py": "a = 1\n", "lib/api/b.py": "b = 2\n", "AGENTS.md": "Routes are in `lib/api/`.\n"})
    git("mv", "lib/api", "lib/routes")
    commit({})
    assert only().replacement == "lib/routes/"


def test_a_nested_file_names_paths_from_its_own_folder():
    commit({"web/src/cart.ts": "export {}\n", "web/AGENTS.md": "The cart is in `src/cart.ts`.\n"})
    assert found() == []
    remove("web/src/cart.ts")
    assert found() == [("missing", "error", "src/cart.ts")]


def test_a_removal_counts_before_it_is_committed():
    commit({"src/tax.py": "RATE = 19\n", "CLAUDE.md": "Rates are in `src/tax.py`.\n"})
    Path("src/tax.py").unlink()
    assert "not committed" in only().evidence


@pytest.mark.parametrize(
    "text",
    [
        "`src/tax.py` was removed, so look elsewhere.\n",
        "Rates are in `src/levy.py` (formerly `src/tax.py`).\n",
        "The rewrite has been fully completed based on `src/tax.py`.\n",
        "These rates were taken from `src/tax.py`.\n",
        "Never create `src/tax.py`.\n",
        "# Notes\n\n## Changelog\n\n- Sped up `src/tax.py`.\n",
        "See https://example.com/src/tax.py for more.\n",
    ],
)
def test_a_line_that_means_the_past_or_another_place_is_no_finding(text):
    moved({"CLAUDE.md": text})
    assert found() == []


def test_a_path_that_became_generated_is_no_finding():
    commit({"gen/schema.py": "x = 1\n", "CLAUDE.md": "Types are in `gen/schema.py`.\n"})
    git("rm", "-rq", "gen")
    commit({".gitignore": "gen/\n"})
    assert found() == []


def test_a_path_that_never_existed_is_a_note_and_an_example_is_nothing():
    lines = "Rates are in `src/vat.py`.\n\nName tests after modules, such as `src/test_cart.py`.\n"
    commit({"src/main.py": "print()\n", "CLAUDE.md": lines})
    assert found() == [("missing", "note", "src/vat.py")]


def test_a_symbol_is_stale_once_no_code_holds_it():
    memory = {"CLAUDE.md": "Round with `round_cents`, and never with `quantize_all`.\n"}
    commit({"money.py": "def round_cents(): ...\n", "cart.py": "round_cents()\n", **memory})
    commit({"money.py": "def round_amount(): ...\n"})
    assert found() == []
    commit({"cart.py": "round_amount()\n", "NEWS.md": "round_cents is renamed.\n"}, "Finish the rename")
    finding = only()
    assert (finding.level, finding.subject) == ("error", "round_cents")
    assert "Finish the rename" in finding.evidence


def test_a_symbol_that_the_code_never_held_may_be_a_librarys():
    commit({"app.js": "start()\n", "CLAUDE.md": "Prefer `useMemo` in lists.\n"})
    assert found() == []


@pytest.mark.parametrize(
    ("file", "before", "after", "command"),
    [
        ("package.json", package(scripts={"e2e": "run", "a": "b"}), package(scripts={"a": "b"}), "npm run e2e"),
        ("package.json", package(scripts={"lint": "run", "a": "b"}), package(scripts={"a": "b"}), "pnpm lint"),
        ("Makefile", "all:\n\ttrue\ndeploy: all\n\ttrue\n", "all:\n\ttrue\n", "make deploy"),
        ("justfile", "all:\n\ttrue\ndeploy env:\n\ttrue\n", "all:\n\ttrue\n", "just deploy"),
    ],
)
def test_a_removed_task_is_an_error(file, before, after, command):
    commit({file: before, "CLAUDE.md": f"Run `{command}` last.\n"})
    assert found() == []
    commit({file: after})
    assert found() == [("missing", "error", command)]


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_no_program_that_the_repository_configures_is_run():
    commit({"money.py": "def round_cents(): ...\n", "CLAUDE.md": "Use `round_cents` from `src/tax.py`.\n"})
    moved({"money.py": "pass\n", ".gitattributes": "* diff=own filter=own\n"})
    write({".git/own": f"#!/bin/sh\ntouch '{Path('ran').absolute()}'\n", "money.py": "True\n"})
    Path(".git/own").chmod(0o755)
    settings = ["core.fsmonitor", "core.pager", "diff.external", "diff.own.textconv", "diff.own.command"]
    for setting in [*settings, "filter.own.clean", "filter.own.process"]:
        git("config", setting, str(Path(".git/own").absolute()))
    assert {subject for _, _, subject in found()} == {"round_cents", "src/tax.py"}
    assert not Path("ran").exists()
