import subprocess
from pathlib import Path

import pytest

from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.anticipate.excerpts import Checkout
from tests.builders import Say, Work, chat, log, save, steps

FAILURE = """Traceback (most recent call last):
  File "src/cart.py", line 40, in total
KeyError: 'tax'
FAILED tests/test_cart.py::test_total - KeyError
1 failed"""
PATCH = "*** Begin Patch\n*** Update File: src/cart.py\n-rate = 1\n+rate = 2\n*** End Patch"
STORY = [Say("user", "Fix the total, see docs/tax.md"), Work([(PATCH, "Done")]), Work([("make test", FAILURE)])]


def named(done, kind):
    assert done.code == 0, done.err
    return {row["name"]: row for row in done.rows if row["kind"] == kind}


def test_a_failure_brings_its_test_frames_script_and_diff(acmctl):
    Path("src").mkdir()
    Path("src/cart.py").write_text("".join(f"line_{n}\n" for n in range(1, 99)))
    done = acmctl("anticipate", save("t.jsonl", chat(STORY)), "--workspace", ".", "--json")
    files = named(done, "file")
    assert set(files) == {"src/cart.py", "tests/test_cart.py", "Makefile", "docs/tax.md"}
    assert "40: line_40" in files["src/cart.py"]["text"] and "line_90" not in files["src/cart.py"]["text"]
    assert named(done, "diff")["src/cart.py"]["text"] == "-rate = 1\n+rate = 2"
    assert done.rows[0]["name"] == "make test"


def test_a_failure_that_later_passed_is_no_need(acmctl):
    trace = save("t.jsonl", chat([*STORY, Work([("make test", "3 passed")])]))
    assert not named(acmctl("anticipate", trace, "--json"), "command")


def test_only_open_plan_items_count(acmctl):
    todos = [{"content": "Fix a.py", "status": "completed"}, {"content": "Fix b.py", "status": "pending"}]
    call = {"type": "tool_use", "id": "1", "name": "TodoWrite", "input": {"todos": todos}}
    trace = save("t.jsonl", [{"role": "user", "content": "go"}, {"role": "assistant", "content": [call]}])
    assert [row["name"] for row in acmctl("anticipate", trace, "--json").rows] == ["b.py", "Fix b.py"]


@pytest.mark.parametrize("budget", [1, 30, 60, 100])
def test_the_budget_holds(acmctl, budget):
    done = acmctl("anticipate", save("t.jsonl", chat(STORY)), "--budget", budget)
    assert tokenizer_for().count(done.out) <= budget and bool(done.out) == (budget > 1)


def test_only_active_entries_that_bear_on_a_need_are_listed(acmctl):
    for key, value in [("cart.unit", "euros"), ("cart.unit", "cents"), ("deploy.day", "Friday")]:
        acmctl("memory", "add", key, value)
    entries = named(acmctl("anticipate", save("t.jsonl", chat(STORY)), "--json"), "memory")
    assert [row["text"] for row in entries.values()] == ["cart.unit: cents"]


def test_a_view_that_compaction_cut_is_worth_reading_back(acmctl):
    save("t.jsonl", chat([STORY[0], Work([("cat src/cart.py", log("cart", 400))]), *steps(3), STORY[2]]))
    acmctl("compact", "t.jsonl", "--budget", "1k", "-o", "small.jsonl")
    assert list(named(acmctl("anticipate", "small.jsonl", "--json"), "segment")) == ["s3"]
    assert not named(acmctl("anticipate", "t.jsonl", "--json"), "segment")


@pytest.mark.parametrize("repository", [True, False])
def test_nothing_outside_ignored_binary_or_secret_is_read(tmp_path, repository):
    folder = tmp_path / "repo"
    (folder / "sub").mkdir(parents=True)
    if repository:
        subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / "sub/.gitignore").write_text("local.py\n")
    for name in ("../out.py", "sub/local.py", ".env", "site.pem", "credentials.json", "fine.py"):
        (folder / name).write_text("text\n")
    (folder / "data.py").write_bytes(b"a\0b")
    links = {"a.py": "../out.py", "b.py": ".env", "c.py": "sub/local.py", "up": "..", "loop.py": "loop.py"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    names = ["../out.py", str(tmp_path / "out.py"), "up/out.py", "sub/local.py", ".env", "site.pem", "credentials.json"]
    names += ["data.py", "a\0.py", "fine.py", *links]
    assert [name for name in names if Checkout(folder).excerpt(name, [])] == ["fine.py"]


def test_a_key_is_masked_even_where_the_excerpt_begins_inside_it(tmp_path):
    key = "-----BEGIN PRIVATE KEY-----\n" + ("QUJD" * 16 + "\n") * 20 + "-----END PRIVATE KEY-----\n"
    (tmp_path / "a.py").write_text(key + "after\n")
    text = Checkout(tmp_path).excerpt("a.py", [23])
    assert "QUJD" not in text and text.endswith("23: after")


def test_a_missing_workspace_is_an_error(acmctl):
    done = acmctl("anticipate", save("t.jsonl", chat(STORY)), "--workspace", "nowhere")
    assert done.code == 2 and "nowhere: is not a folder" in done.err


def test_an_edit_brings_the_test_that_goes_with_it(acmctl):
    listing = Work([("ls tests", "tests/test_bill.py\ntests/test_cart.py")])
    done = acmctl("anticipate", save("t.jsonl", chat([Say("user", "go"), listing, STORY[1]])), "--json")
    assert list(named(done, "file")) == ["src/cart.py", "tests/test_cart.py", "tests/test_bill.py"]


@pytest.mark.parametrize(
    ("command", "output", "files"),
    [
        ("cd web && cat app.ts", "let a", {"web/app.ts"}),
        ("cd web && ls", "app.ts", {"web/app.ts"}),
        ("ls", "setup.py", {"setup.py"}),
        ("./outline", "src/\n  cart.py\nsee docs/tax.md", {"docs/tax.md"}),
        ("git diff", "diff --git a/src/a.py b/src/a.py\n--- a/src/a.py\n+++ b/src/a.py", {"src/a.py"}),
    ],
)
def test_a_file_is_named_by_a_path_that_leads_to_it(acmctl, command, output, files):
    trace = save("t.jsonl", chat([Say("user", "Go on"), Work([(command, output)])]))
    assert set(named(acmctl("anticipate", trace, "--json"), "file")) == files


def test_a_traceback_in_a_log_leads_to_its_frames_but_not_to_a_command(acmctl):
    story = [Say("user", "Why?"), Work([("cat app.log", FAILURE.partition("FAILED")[0])])]
    done = acmctl("anticipate", save("t.jsonl", chat(story)), "--json")
    assert "src/cart.py" in named(done, "file") and not named(done, "command")
