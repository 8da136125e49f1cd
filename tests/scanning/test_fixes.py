"""`--fix`, and the comment that silences a line."""

import codecs
from pathlib import Path

import pytest

from acmctl import scan
from tests.scanning.repositories import commit, git, moved

pytestmark = pytest.mark.usefixtures("acmctl")
TEXT = "# Café\n\nRates: `src/tax.py`, [here](./src/tax.py#L1).  \n\n| a |\n|-|\n| src/tax.py |\n\nOr `src/tax.pyi`"


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n", 3).encode("utf-8-sig"),
        lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    ],
)
def test_a_fix_changes_the_name_and_no_other_byte(acmctl, save):
    moved({"CLAUDE.md": save(TEXT)})
    done = acmctl("memory", "scan", "--fix")
    assert Path("CLAUDE.md").read_bytes() == save(TEXT.replace("tax.py", "levy.py", 3))
    assert done.code == 0
    assert "-| src/tax.py |\n+| src/levy.py |\n" in done.out
    assert scan(fix=True).diff == ""


def test_a_scan_writes_nothing_unless_asked():
    moved({"CLAUDE.md": TEXT})
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert not scan().ok
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_what_was_removed_is_left_for_a_person(acmctl):
    commit({"CLAUDE.md": "Rates: `src/tax.py`\n", "src/tax.py": "RATE = 19\n", "src/main.py": ""})
    git("rm", "src/tax.py")
    commit({})
    assert acmctl("memory", "scan", "--fix").code == 1
    assert Path("CLAUDE.md").read_text() == "Rates: `src/tax.py`\n"


def test_a_fix_goes_through_a_link_and_keeps_json_clean(acmctl):
    moved({"AGENTS.md": "Rates: `src/tax.py`\n"})
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    done = acmctl("memory", "scan", "--fix", "--json")
    assert (done.out, Path("CLAUDE.md").is_symlink()) == ("", True)
    assert Path("CLAUDE.md").read_text() == "Rates: `src/levy.py`\n"


def test_an_import_is_fixed():
    commit({"CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Keep amounts in cents.\n"})
    git("mv", "docs/style.md", "docs/code.md")
    commit({})
    assert scan(fix=True).ok
    assert Path("CLAUDE.md").read_text() == "@docs/code.md\n"


def test_one_fix_does_not_undo_another():
    commit({"CLAUDE.md": "See `src/tax.py` in `src/`, or https://example.com/?src/tax.py\n", "src/tax.py": "A = 1\n"})
    git("mv", "src", "lib")
    commit({})
    assert scan(fix=True).ok
    assert Path("CLAUDE.md").read_text() == "See `lib/tax.py` in `lib/`, or https://example.com/?src/tax.py\n"


@pytest.mark.parametrize(
    "text",
    [
        "- Rates: `src/tax.py` <!-- acmctl: ignore -->",
        "<!-- acmctl: ignore -->\n- Rates: `src/tax.py`",
        "<!--acmctl:ignore, it is an example-->\n\n[rates](src/tax.py)",
        "```sh\npython src/tax.py  # acmctl: ignore\n```",
        "<!-- acmctl: ignore -->\n```sh\nls\n\npython src/tax.py\n```",
        "<!-- acmctl: ignore -->\n```sh\npython src/tax.py\n```\n",
        "key: AKIAQ7R2M4XK9TZP3WBN <!-- acmctl: ignore -->",
    ],
)
def test_a_comment_silences_its_line_and_no_other(text):
    moved({"CLAUDE.md": f"{text}\n\nRun `src/tax.py` daily.\n", "AGENTS.md": text.replace("ignore", "x")})
    found = scan(["CLAUDE.md"], fix=True)
    assert (found.findings, len(found.fixed)) == ((), 1)
    assert Path("CLAUDE.md").read_text() == f"{text}\n\nRun `src/levy.py` daily.\n"
    assert not scan(["AGENTS.md"]).ok


def test_a_line_that_only_mentions_the_comment_is_not_silenced():
    moved({"CLAUDE.md": "Put `<!-- acmctl: ignore -->` nowhere in `src/tax.py`.\n"})
    assert [one.subject for one in scan().findings] == ["src/tax.py"]
