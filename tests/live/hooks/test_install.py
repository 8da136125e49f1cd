import json
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from acmctl.live.hooks import commands, settings
from acmctl.live.proxy.clients import client_of

LOCAL, PLUGIN = Path(".claude/settings.local.json"), Path(".claude/skills/acmctl-local")
ACCEPTS = {"contents": [{"modules": [{"uses": {"events": ["session.start", "session.compact"]}}]}]}
UNTRUSTED = {"id": "(suppressed)@skills-dir", "noteDetails": [{"type": "project-scope-suppressed-untrusted"}]}


@pytest.fixture(autouse=True)
def no_client(acmctl, monkeypatch):
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))


def tree():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def hook(file):
    return json.loads(Path(file).read_text())["hooks"]["SessionStart"][0]["hooks"][0]


@pytest.mark.parametrize(
    ("flags", "folder"),
    [((), PLUGIN), (("--shared",), ".claude/skills/acmctl"), (("--user",), "home/.claude/skills/acmctl")],
)
def test_the_plugin_is_installed_upgraded_and_removed_as_the_last_line_says(acmctl, flags, folder):
    theirs = Path(folder).with_name("deploy") / "SKILL.md"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("Mine.")
    before = tree()
    assert "keep 32,000 tokens" in acmctl("hook", "install", *flags).err
    assert json.loads(Path(folder, ".claude-plugin/plugin.json").read_text())["name"] == "acmctl"
    assert Path(folder, ".gitignore").exists() == (not flags)
    said = acmctl("hook", "install", *flags, "--budget", "41k", "--at", "150k").err
    assert said.startswith("Installed")
    assert any(b"41000" in data for data in tree().values())
    acmctl(*said.partition("undo this, run `acmctl ")[2].partition("`")[0].split())
    assert tree() == before


@pytest.mark.parametrize(
    "flags", ["--at 20k", "--at 90k --budget 95k", "--budget 0", "--at soon", "--client codex --budget 8k"]
)
def test_a_size_that_cannot_be_had_is_refused_before_anything_is_written(acmctl, flags):
    assert acmctl("hook", "install", *flags.split()).code == 2
    assert not tree()


def test_installing_again_keeps_the_sizes_that_are_left_out(acmctl):
    acmctl("hook", "install", "--budget", "41k", "--at", "150k")
    assert "at about 150,000 tokens keep 41,000" in acmctl("hook", "install").err
    assert "at about 150,000 tokens keep 20,000" in acmctl("hook", "install", "--budget", "20k").err
    assert "compaction keep 20,000" in acmctl("hook", "install", "--at", "auto").err
    (PLUGIN / "hooks/settings.mjs").write_text("<<<<<<< HEAD")
    assert "compaction keep 32,000" in acmctl("hook", "install").err


def test_a_users_folder_of_the_same_name_is_left_alone(acmctl):
    PLUGIN.mkdir(parents=True)
    (PLUGIN / "SKILL.md").write_text("Mine.")
    assert acmctl("hook", "install").code == 2
    acmctl("hook", "uninstall")
    assert list(tree()) == [PLUGIN / "SKILL.md"]


def test_an_earlier_releases_hook_is_upgraded_in_place(acmctl):
    old = {"type": "command", "command": "/old/python -P -m acmctl hook run || exit 1", "timeout": 99}
    LOCAL.parent.mkdir()
    LOCAL.write_text(json.dumps({"hooks": {"SessionStart": [{"hooks": [old]}]}}))
    acmctl("hook", "install")
    assert LOCAL.read_text().count("hook run") == 2
    assert hook(LOCAL)["timeout"] == 99
    assert "/old/" not in LOCAL.read_text()


@pytest.mark.skipif(os.name == "nt", reason="the client is a shell script")
@pytest.mark.parametrize(
    ("report", "listed", "warning"),
    [
        (ACCEPTS, [{"id": "acmctl@skills-dir", "enabled": True, "installPath": str(PLUGIN)}], ""),
        (ACCEPTS, [{"id": "acmctl@skills-dir", "enabled": False, "installPath": str(PLUGIN)}], "does not load"),
        (ACCEPTS, [UNTRUSTED], "trusted this folder"),
        ({"success": True, "contents": []}, [], "its own summary will run"),
        (None, None, "its own summary will run"),
    ],
)
def test_install_says_what_the_client_will_do_with_the_plugin(acmctl, report, listed, warning):
    client = Path("bin/claude")
    client.parent.mkdir()
    answers = f"case $2 in validate) echo '{json.dumps(report)}';; list) echo '{json.dumps(listed)}';; esac"
    client.write_text(f"#!/bin/sh\n{answers if report else 'echo unknown command; exit 1'}\n")
    client.chmod(0o700)
    done = acmctl("hook", "install")
    assert done.code == 0
    assert warning in done.err
    assert ("warning:" in done.err) == bool(warning)


@pytest.fixture
def windows(monkeypatch):
    for module in (commands, settings):
        monkeypatch.setattr(module, "ON_WINDOWS", True)


def test_on_windows_claude_code_needs_no_shell(acmctl, windows):
    acmctl("hook", "install")
    assert "already" in acmctl("hook", "install").err
    words = [hook(LOCAL)["command"], *hook(LOCAL)["args"]]
    done = subprocess.run(words, input=b'{"hook_event_name": "SessionStart"}', capture_output=True, check=True)
    assert b"<acmctl-memory>" in done.stdout
    acmctl("hook", "uninstall")
    assert not Path(".claude").exists()


@pytest.mark.parametrize(
    ("python", "program"), [("C:/py/python.exe", "C:/py/python.exe"), ("C:/O'Neil $x/p.exe", "& 'C:/O''Neil $x/p.exe'")]
)
def test_on_windows_codex_gets_a_powershell_command(acmctl, windows, monkeypatch, python, program):
    monkeypatch.setattr(sys, "executable", python)
    acmctl("hook", "install", "--client", "codex")
    assert hook(".codex/hooks.json")["command"] == f"{program} -P -m acmctl hook run"


def test_a_permission_rule_spells_a_drive_as_claude_code_does(tmp_path):
    client = client_of(["claude"], {})
    client.let_read(PureWindowsPath(r"C:\Users\Ann\*.txt"))
    file = client.arguments_for_proxy("http://127.0.0.1:1", tmp_path)[1]
    assert json.loads(Path(file).read_text())["permissions"]["allow"] == ["Read(//c/Users/Ann/*.txt)"]
