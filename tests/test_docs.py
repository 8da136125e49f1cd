"""Runs the examples of each page in order, in a scratch folder with the samples, and compares what they print.

- In a `console` block, `$ ` starts a command and the lines after it are its output. `...` stands for any text.
- A `python` block's output is the `text` block right after it.
- `<!-- not run: WHY -->` before a block skips it, and `<!-- file: NAME -->` saves it as a file.

With ACMCTL_UPDATE_DOCS=1, output that no longer matches is rewritten. A last line of `...` keeps its length.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
import typer

from acmctl.cli import COMMANDS
from acmctl.memory.storage.filestore import FileStore
from tests.conftest import ROOT, SAMPLES

UPDATE = os.environ.get("ACMCTL_UPDATE_DOCS") == "1"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<note>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_command(line, acmctl):
    line = line.removeprefix("uv run ")
    if line.startswith("acmctl ") and not set(line) & set("|<>$*#&;"):
        done = acmctl(*shlex.split(line)[1:])
        code, output = done.code, done.out + done.err
    else:
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {line}"], input="", capture_output=True, encoding="utf-8", env=os.environ | path
        )
        code, output = done.returncode, done.stdout
    assert code in (0, 1) or (code == 2 and output.startswith("error:")), f"{line}\n{output}"
    return output.replace(str(Path.cwd()), "...")


def examples(text, acmctl):
    """The place where each example's output is shown, and what it prints now."""
    names = {}
    for block in BLOCK.finditer(text):
        note, _, value = (block["note"] or "").partition(": ")
        if note == "not run":
            continue
        if note == "file":
            Path(value).write_text(block["code"], "utf-8")
        elif block["language"] == "console":
            for command in COMMAND.finditer(text, *block.span("code")):
                yield command.span(2), run_command(command[1], acmctl)
        elif block["language"] == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(block["code"], names)
            if block["shown"] is not None:
                yield block.span("shown"), printed.getvalue()


def matches(shown, output):
    return bool(re.fullmatch(".*".join(map(re.escape, shown.strip().split("..."))), output.strip(), re.DOTALL))


@pytest.fixture
def own_ledger(acmctl, tmp_path, monkeypatch):
    """No example finds a ledger above its folder, and none that runs in this process may name one."""
    monkeypatch.setenv("ACMCTL_LEDGER", str(tmp_path / ".acmctl" / "ledger.jsonl"))
    monkeypatch.setenv("ACMCTL_USER", "ann")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # where `check` puts its scratch ledgers
    opens = FileStore.__init__

    def guarded(store, path):
        if not path.resolve().is_relative_to(tmp_path.resolve()):
            pytest.fail(f"an example opens {path}, outside its scratch folder")
        opens(store, path)

    monkeypatch.setattr(FileStore, "__init__", guarded)


def test_examples_leave_a_ledger_above_their_folder_alone(acmctl, own_ledger, tmp_path, monkeypatch):
    above = tmp_path / "above" / ".acmctl" / "ledger.jsonl"
    above.parent.mkdir(parents=True)
    above.touch()
    monkeypatch.chdir(above.parent)
    for line in ("acmctl memory add a b", "acmctl memory add c d | cat"):
        assert "added" in run_command(line, acmctl)
    assert above.read_bytes() == b""
    with pytest.raises(pytest.fail.Exception, match="outside"):
        run_command("acmctl memory list --ledger ../../../ledger.jsonl", acmctl)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, acmctl, own_ledger):
    shutil.copytree(SAMPLES, "sample_traces")
    text = updated = page.read_text("utf-8")
    for (start, end), output in reversed(list(examples(text, acmctl))):
        if not matches(shown := text[start:end], output):
            if shown.endswith("\n...\n"):
                output = "".join(output.splitlines(keepends=True)[: shown.count("\n") - 1]) + "...\n"
            updated = updated[:start] + output + updated[end:]
    if UPDATE:
        page.write_text(updated, "utf-8", newline="\n")
    else:
        assert updated == text, "if the new output is right, run this test with ACMCTL_UPDATE_DOCS=1"


def test_a_wildcard_does_not_hide_a_wrong_figure():
    assert matches("12 tokens\n...\n", "12 tokens\nmore\nand more\n")
    assert not matches("12 tokens\n...\n", "13 tokens\nmore\n")


def leaves(name, command):
    if not hasattr(command, "commands"):
        return [(name, command)]
    return [leaf for inner, child in command.commands.items() for leaf in leaves(f"{name} {inner}", child)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_a_section_and_every_flag_is_in_it(name):
    command, app = import_module(f"acmctl.cli.{name}").command, typer.Typer(add_completion=False)
    if isinstance(command, typer.Typer):
        app.add_typer(command)
    else:
        app.command()(command)
    sections = [section for page in PAGES for section in re.split(r"^## ", page.read_text("utf-8"), flags=re.M)]
    shared = "".join(section for section in sections if section.startswith("Shared options"))
    for title, leaf in leaves(f"acmctl {name}", typer.main.get_command(app)):
        own = "".join(section for section in sections if section.startswith(f"acmctl {name}"))
        assert title in own, f"the docs need `{title}` under a heading `## acmctl {name}`"
        if title != f"acmctl {name}":  # a subcommand's flag is on a line that names it, or is shared by a group
            named = re.compile(rf"`(acmctl {name} )?{title.split()[-1]}\b|\| (all|readers|writers)\b")
            own = "\n".join(filter(named.search, own.splitlines()))
        flags = {flag for option in leaf.params if not getattr(option, "hidden", False) for flag in option.opts}
        assert {flag for flag in flags if flag.startswith("--")} <= set(re.findall(r"--[\w-]+", own + shared)), title


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (name or page.name)).read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], name


def test_help_lists_each_command_once_under_its_job(acmctl):
    jobs = acmctl("--help").out.partition("Show this message and exit.")[2].strip().split("\n\n")
    listed = {job.partition(":")[0]: re.findall(r"^  (\w+(?: \w+)?)  +\S", job, re.MULTILINE) for job in jobs}
    assert [(job, names[0]) for job, names in listed.items()] == [
        ("Use it with Claude Code or Codex", "hook"),
        ("Put it in your own agent", "compact"),
        ("Keep a repository's rules true in CI", "memory scan"),
        ("Run memory for a service", "ingest"),
        ("Settings and file formats", "policy"),
    ]
    assert sorted(name for names in listed.values() for name in names) == sorted([*COMMANDS, "memory scan"])
    assert "..." not in "".join(jobs)


def test_a_command_imports_no_other_command():
    code = "import sys; from acmctl.cli import run; run(['policy', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in COMMANDS if f"acmctl.cli.{name}" in loaded] == ["policy"]
