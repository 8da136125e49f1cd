"""A name is stale only if its line was once true, and the finding names the commit that ended that."""

import os
import subprocess
from pathlib import Path

import pytest

from acmctl import scan
from acmctl.base.git import decode
from acmctl.scanning.checkout import CheckoutTree, ScannedLine
from acmctl.scanning.memories import MemoryLine
from tests.scanning.repositories import commit, git, moved, write

pytestmark = pytest.mark.usefixtures("acmctl")


def errors(folder="."):
    return [(one.subject, one.cause) for one in scan(folder).findings if one.level == "error"]


def blind_spot(folder):
    """Return why a scan that finds no error could not see everything."""
    scanned = scan(folder)
    assert not scanned.ok
    assert all(finding.level == "note" for finding in scanned.findings)
    return " ".join(scanned.unseen)


def head():
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


def remove(*paths):
    git("rm", "-rq", *paths)
    commit({})


@pytest.mark.parametrize("earlier", [{}, {"AGENTS.md": "Rates are in `src/tax.py`.\n"}])
@pytest.mark.parametrize("line", ["Flat modules, `src/tax.py` for one, get rejected.\n", "- Modules: `tax.py`\n"])
def test_a_line_written_after_the_move_is_no_error_and_is_not_rewritten(line, earlier):
    moved(earlier)
    commit({"AGENTS.md": line})
    assert scan(".", fix=True).ok
    assert Path("AGENTS.md").read_text() == line


def test_a_ban_that_is_older_than_the_move_is_not_rewritten():
    lines = "Do not add flat modules like `src/tax.py`.\n\nDon't put more code in `src/tax.py`.\n"
    moved({"AGENTS.md": lines})
    assert [one.line for one in scan(".", fix=True).findings] == [3]
    assert Path("AGENTS.md").read_text() == lines


def test_a_stale_line_stays_stale_when_it_is_reworded_and_moved_to_another_file():
    moved({"CLAUDE.md": "Be brief.\n\nRates are in `src/tax.py`.\n"})
    cause = head()
    commit({"CLAUDE.md": "Be brief.\n", "AGENTS.md": "# Layout\n\n- All the rates are kept in `src/tax.py`.\n"})
    assert errors() == [("src/tax.py", cause)]


def test_the_cause_of_a_lost_symbol_is_the_commit_that_took_its_last_use():
    commit({"a.py": "def round_cents(): ...\n", "AGENTS.md": "Round with `round_cents`.\n"})
    commit({"b.py": "def round_cents(): ...\n"})
    commit({"a.py": "pass\n"})
    commit({"b.py": "def round_cents_up(): ...\n"})
    cause = head()
    commit({"b.py": "pass\n"})
    assert errors() == [("round_cents", cause)]


def test_a_symbol_counts_only_for_the_lines_that_are_older_than_its_loss():
    commit({"a.py": "def round_cents(): ...\n", "AGENTS.md": "Round with `round_cents`.\n"})
    commit({"a.py": "pass\n"})
    cause = head()
    commit({"CLAUDE.md": "Helpers such as `round_cents` belong to the money library.\n"})
    assert errors() == [("round_cents", cause)]


def test_any_claim_can_be_traced_to_the_commit_that_ended_it():
    commit({"port": "80", "AGENTS.md": "Listen on 80, or 81.\n"})
    commit({"port": "81"})
    cause = head()
    commit({"port": "82"})
    line = ScannedLine(MemoryLine(1, "Listen on 80, or 81."), "AGENTS.md", 0, "AGENTS.md")
    checkout = CheckoutTree(Path())
    assert line.commit_that_outdated("80", checkout, lambda tree: tree.text("port") == "80", ["port"]).id == cause
    assert line.commit_that_outdated("81", checkout, lambda tree: tree.text("port") == "81", ["port"]) is None


@pytest.mark.parametrize("listing", ["function Tag({ isOpen }) {", "const Tag = ({ isOpen }) => {"])
def test_a_parameter_of_a_listing_is_no_claim(listing):
    commit({"menu.js": "menu.isOpen = true\n", "AGENTS.md": f"```js\n{listing}\n  return isOpen\n}}\n```\n"})
    commit({"menu.js": "menu.show()\n"})
    assert errors() == []


def test_a_folder_whose_files_became_generated_is_no_finding():
    commit({".env.d/local.ini": "a=1\n", "main.py": "pass\n", "AGENTS.md": "Settings are in `.env.d/`.\n"})
    git("rm", "-rq", ".env.d")
    commit({".gitignore": ".env.d/local.ini\n"})
    assert scan(".").findings == ()


def test_a_header_of_a_dependency_is_no_finding():
    commit({"fmt/glue.cc": "#include <fmt/core.h>\n", "AGENTS.md": "Formatting comes from `fmt/core.h`.\n"})
    assert scan(".").findings == ()


@pytest.mark.parametrize(
    ("file", "line", "subject"),
    [
        ("tax.php", "- **TaxTable**: the rates", "TaxTable"),
        ("docs/Tax Rates/by year.md", "Read `docs/Tax Rates/by year.md`.", "docs/Tax Rates/by year.md"),
        ("src/shop/tax.py", "Call `shop.tax.rate`.", "shop.tax"),
        ("src/shop/tax/__init__.py", "```python\nfrom shop.tax import rate\n```", "shop.tax"),
    ],
)
def test_bold_names_dotted_modules_and_paths_with_spaces_are_checked(file, line, subject):
    commit({file: "class TaxTable {}\n", "src/shop/__init__.py": "", "AGENTS.md": f"{line}\n"})
    assert errors() == []
    remove(file)
    assert errors() == [(subject, head())]


def test_a_link_from_the_root_is_followed_from_the_root():
    moved({"web/AGENTS.md": "See [rates](/src/tax.py), [main](/src/main.py) and [mine](/Users/ann/notes.md).\n"})
    assert [(one.subject, one.replacement) for one in scan(".").findings] == [("/src/tax.py", "/src/levy.py")]


def test_a_line_that_was_copied_keeps_its_history():
    moved({"CLAUDE.md": "Rates are in `src/tax.py`.\n"})
    cause = head()
    commit({"AGENTS.md": "Rates are in `src/tax.py`.\n"})
    assert errors() == [("src/tax.py", cause)] * 2


def test_what_only_a_fixture_or_a_test_shared_with_the_line_is_no_error():
    files = {"tests/refs/origin/main": "1\n", "tests/run.sh": "unset GIT_PAGER\n"}
    commit({**files, "AGENTS.md": "Rebase on `origin/main`, with `GIT_PAGER` empty.\n"})
    remove(*files)
    assert errors() == []


def test_a_note_outside_git_may_name_a_file_that_was_committed_after_it(monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "@1700000000 +0000")
    commit({"src/main.py": "pass\n"})
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    commit({"src/tax.py": "RATE = 19\n"})
    remove("src/tax.py")
    write({"AGENTS.md": "Rates are in `src/tax.py`.\n"})
    assert errors() == []
    os.utime("AGENTS.md", (1700000100, 1700000100))
    assert errors() == [("src/tax.py", head())]


def test_a_module_that_became_a_member_of_its_package_is_no_finding():
    commit({"shop/tax.py": "rate = 1\n", "shop/__init__.py": "", "AGENTS.md": "Use `shop.tax`.\n"})
    write({"shop/__init__.py": "from . import levy as tax\n"})
    remove("shop/tax.py")
    assert errors() == []


@pytest.mark.parametrize(
    ("option", "word"), [("--filter=tree:0", "partial"), ("--filter=blob:none", "partial"), ("--depth=1", "shallow")]
)
def test_a_clone_that_lacks_history_says_so_and_fetches_nothing(option, word):
    commit({"tax.py": "def round_cents(): ...\n", "AGENTS.md": "Use `round_cents`.\n"})
    commit({"tax.py": "pass\n"})
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "-q", option, Path.cwd().as_uri(), "copy")
    objects = set(Path("copy/.git/objects").rglob("*"))
    assert word in blind_spot("copy")
    assert set(Path("copy/.git/objects").rglob("*")) == objects


def test_a_sparse_checkout_gives_no_false_error_and_no_false_ok():
    commit(
        {"api/tax.py": "def round_cents(): ...\n", "web/a.js": "", "AGENTS.md": "Use `round_cents` of `api/tax.py`.\n"}
    )
    git("sparse-checkout", "set", "web")
    assert "sparse" in blind_spot(".")


@pytest.mark.parametrize("broken", [".git/index", ".git/config"])
def test_a_failing_git_gives_no_false_error_and_no_false_ok(broken):
    commit({"tax.py": "def round_cents(): ...\n", "AGENTS.md": "Use `round_cents` of `tax.py`.\n"})
    write({broken: "[broken"})
    assert "failed" in blind_spot(".")


def test_a_repository_without_commits_is_ok():
    write({"AGENTS.md": "Prefer `useMemo` in `src/list.js`.\n"})
    git("init", "-q")
    assert scan(".").ok


def test_output_that_is_not_utf8_keeps_its_bytes():
    assert decode(b"caf\xe9").encode("utf-8", "surrogateescape") == b"caf\xe9"


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("lint/base.js", "lint/shared.js", '```json\n{"main": "./base.js"}\n```'),
        ("db/support.go", "db/setup.go", "Create shared code in `support.go`."),
        (".npmrc", "old.txt", "```ini\n# .npmrc\n```"),
        ("vendor/acme/log/a.go", "vendor/other/slog/a.go", "We log with `acme/log`."),
        ("src/tax.py", "src/levy.py", "Port what is in src/tax.py to src/levy.py."),
    ],
)
def test_a_sample_a_library_and_a_planned_move_are_no_errors(old, new, text):
    commit({old: "rate = 19\n", "AGENTS.md": f"{text}\n"})
    write({new: "rate = 19\n"})
    remove(old)
    assert errors() == []


def test_an_argument_that_a_sentence_makes_up_is_no_claim():
    commit({"a.js": "log(rawText)\n", "AGENTS.md": "Prefer `log(rawText)` to printing.\n"})
    commit({"a.js": "log(text)\n"})
    assert errors() == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.js", "Write flags in camel case, e.g. `isDraft`."),
        ("a.js", "An example of a good test:\n\n```js\nassert(post.isDraft)\n```"),
        (".github/workflows/a.yml", "Run `gh pr view --json isDraft`."),
    ],
)
def test_a_symbol_of_an_example_or_of_a_tool_is_no_error(file, text):
    commit({file: "isDraft\n", "AGENTS.md": f"{text}\n"})
    remove(file)
    assert errors() == []
