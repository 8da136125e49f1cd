import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl import Ledger
from acmctl.live.hooks import plugin_folder
from acmctl.live.plugin import COMPACTED
from tests.builders import Say, claude_code, save, steps

LOCAL = Path(".claude/settings.local.json")
RULE = "Never touch the billing tables."
SEARCH = 'To find what was said or decided in earlier sessions, run `acmctl search "QUESTION"`.'
THEIRS = {"hooks": [{"type": "command", "command": "echo hi"}]}


@pytest.fixture(autouse=True)
def scratch(acmctl, monkeypatch):
    for name in [name for name in os.environ if name.startswith("CLAUDE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ACMCTL_USER", "ann")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
    monkeypatch.setattr(plugin_folder, "why_not_loaded", lambda folder: "")  # it would start the real client
    Path(".git").mkdir()


def put(file, text):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(text.encode())


def call(event="SessionStart", **fields):
    given = {"session_id": "one", "transcript_path": str(Path("one.jsonl").absolute()), "cwd": str(Path.cwd())}
    return json.dumps({"hook_event_name": event, **given, **fields})


def injected(acmctl, **fields):
    done = acmctl("hook", "run", stdin=call(**fields))
    assert (done.code, done.err) == (0, "")
    return done.rows[0]["hookSpecificOutput"]["additionalContext"] if done.out else ""


def block(*lines):
    return "\n".join(["<acmctl-memory>", *lines, SEARCH, "</acmctl-memory>"])


def session(*turns):
    save(Path("one.jsonl"), claude_code([*turns, Say("assistant", "Done.")]))


def in_shell(file, stdin, **environment):
    command = json.loads(file.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    environment = os.environ | {"PATH": "/nowhere"} | environment
    return subprocess.run(["/bin/sh", "-c", command], input=stdin, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize(
    "before",
    [
        "{}",
        '{"hooks": {}}\n',
        '{"hooks": {"SessionEnd": []}}',
        '{"hooks": {"SessionStart": [ ]}}',
        '\ufeff{\r\n\t"model": "caf\\u00e9",\r\n\t"n": 1.50\r\n}\r\n',
        json.dumps({"hooks": {"SessionStart": [THEIRS], "Stop": [THEIRS]}, "env": {}}, indent=4),
    ],
)
def test_install_is_idempotent_and_uninstall_restores_every_byte(acmctl, before):
    put(LOCAL, before)
    assert acmctl("hook", "install").code == 0
    once = LOCAL.read_bytes()
    assert json.loads(once)["hooks"]["SessionEnd"][-1]["hooks"][0]["timeout"] == 30
    assert "already" in acmctl("hook", "install").err
    assert LOCAL.read_bytes() == once
    assert "Removed" in acmctl("hook", "uninstall").err
    assert LOCAL.read_bytes() == before.encode()


@pytest.mark.parametrize(
    ("flags", "file"),
    [((), LOCAL), (("--shared",), ".claude/settings.json"), (("--user",), "home/.claude/settings.json")],
)
def test_a_file_that_install_made_goes_again(acmctl, flags, file):
    acmctl("hook", "install", *flags)
    assert list(json.loads(Path(file).read_text())["hooks"]) == ["SessionStart", "SessionEnd"]
    acmctl("hook", "uninstall", *flags)
    assert not Path(file).parent.exists()


def test_uninstall_keeps_a_hook_that_was_added_beside_ours(acmctl):
    acmctl("hook", "install")
    settings = json.loads(LOCAL.read_text())
    settings["hooks"]["SessionEnd"][0]["hooks"] += THEIRS["hooks"]
    put(LOCAL, json.dumps(settings))
    acmctl("hook", "uninstall")
    assert json.loads(LOCAL.read_text()) == {"hooks": {"SessionEnd": [THEIRS]}}


@pytest.mark.parametrize("verb", ["install", "uninstall"])
@pytest.mark.parametrize("text", ['{"a": 1,}', "", "[]", '{"hooks": null}', '{"hooks": {"SessionEnd": {}}}'])
def test_bad_settings_are_refused_untouched(acmctl, verb, text):
    put(LOCAL, text)
    done = acmctl("hook", verb)
    assert (done.code, LOCAL.read_text()) == (2, text)
    assert str(LOCAL) in done.err


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_the_command_runs_off_the_path_from_an_awkward_folder(acmctl, monkeypatch):
    acmctl("memory", "add", "db", "postgres")
    acmctl("hook", "install")
    put("typer.py", "raise SystemExit(2)")
    odd = Path("it's $HOME").absolute()
    odd.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(odd / Path(sys.executable).relative_to(sys.prefix)))
    acmctl("hook", "install")
    assert LOCAL.read_text().count("$HOME") == LOCAL.read_text().count("hook run") == 2
    assert "db: postgres" in in_shell(LOCAL, call()).stdout
    odd.unlink()
    assert in_shell(LOCAL, call()).returncode not in (0, 2)


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_the_shared_command_names_no_local_path(acmctl):
    acmctl("memory", "add", "db", "postgres")
    acmctl("hook", "install", "--shared")
    shared = Path(".claude/settings.json")
    assert not [file for file in Path(".claude").rglob("*.js*") if sys.prefix in file.read_text()]
    assert "db: postgres" in in_shell(shared, call(), PATH=str(Path(sys.executable).parent)).stdout


@pytest.mark.parametrize("source", ["startup", "resume", "clear"])
def test_a_start_gets_the_memory_of_its_own_session(acmctl, source):
    assert injected(acmctl, source=source) == block()
    for name in ("one", "two"):
        acmctl("memory", "add", "step", name, "--scope", f"session={name}")
    assert injected(acmctl, source=source) == block("- step: one")


def test_a_start_gets_rules_and_what_a_person_vouched_for_and_nothing_else(acmctl):
    ledger = Ledger()
    ledger.ingest(
        [
            {"key": "tone", "value": "brief", "kind": "preference", "source": "user"},
            {"key": "cache", "value": "SQLite", "source": "user"},
            {"key": "repo.test_command", "value": "make test"},
            {"key": "repo.lint_command", "value": "make lint"},
            {"key": "repo.branch", "value": "fix"},
            {"key": "pr.acme/shop#7.state", "value": "open", "kind": "task_state"},
            {"key": "file.a.py", "value": "deleted"},
        ]
    )
    ledger.add("db", "postgres")
    ledger.confirm("repo.lint_command")
    for _ in range(12):
        ledger.add("db", "postgres", source="tool")
    assert len(ledger.list()) == 8
    expected = block("- tone: brief (preference)", "- db: postgres", "- repo.lint_command: make lint")
    assert sorted(injected(acmctl).split("\n")) == sorted(expected.split("\n"))


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_the_search_line_runs_where_acmctl_is_not_on_the_path(acmctl, monkeypatch):
    session(Say("user", "We go with SQLite, because ops will not run Redis."))
    monkeypatch.setenv("PATH", "/nowhere")
    command = injected(acmctl).split("`")[1].replace("QUESTION", "Redis")
    done = subprocess.run(["/bin/sh", "-c", f"{command} one.jsonl"], capture_output=True, text=True)
    assert "We go with SQLite" in done.stdout


@pytest.mark.parametrize("source", ["startup", "compact"])
def test_the_limit_holds_in_utf16_with_constraints_first(acmctl, source):
    session(Say("user", f"Fix the export. {RULE}"), *(Say("user", f"Part {n}: " + "word " * 300) for n in range(30)))
    ledger = Ledger()
    ledger.add("deploy", "only on request", kind="constraint")
    for n in range(40):
        ledger.add(f"mood.{n}", "😀" * 200)
    text = injected(acmctl, source=source)
    assert 9_000 < len(text.encode("utf-16-le")) // 2 <= 10_000
    assert text.split("\n")[1] == "- deploy: only on request (constraint)"
    assert f"Left out for lack of room: {40 - text.count('- mood.')} fact." in text
    assert (RULE in text) == (source == "compact")


def test_rules_come_back_after_the_clients_compaction_even_with_a_damaged_ledger(acmctl):
    records = claude_code([Say("user", f"Fix the export. {RULE}"), *steps(2)])
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": None}
    summary = {"type": "user", "uuid": "s", "parentUuid": "b", "isCompactSummary": True}
    save(Path("one.jsonl"), [*records, boundary, summary | {"message": {"role": "user", "content": "Some work."}}])
    put(".acmctl/ledger.jsonl", "not\njson\n")
    [reply] = acmctl("hook", "run", stdin=call(source="compact")).rows
    assert RULE in reply["hookSpecificOutput"]["additionalContext"]
    assert "ledger.jsonl" in reply["systemMessage"]


def test_only_the_clients_own_summary_gets_a_checkpoint_and_a_notice(acmctl, monkeypatch):
    session(Say("user", f"Fix the export. {RULE}"))
    acmctl("hook", "install")
    [reply] = acmctl("hook", "run", stdin=call(source="compact")).rows
    assert RULE in reply["hookSpecificOutput"]["additionalContext"]
    assert "its own summary" in reply["systemMessage"]
    monkeypatch.setenv(COMPACTED, "0")  # the plugin has said why, or the summary is the rewind menu's
    [loaded] = acmctl("hook", "run", stdin=call(source="compact")).rows
    assert loaded == {"hookSpecificOutput": reply["hookSpecificOutput"]}
    monkeypatch.setenv(COMPACTED, "1")
    [reply] = acmctl("hook", "run", stdin=call(source="compact")).rows
    assert reply == {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": block()}}


@pytest.mark.parametrize(
    ("file", "claude_md", "skipped"),
    [
        ("CLAUDE.local.md", "", True),
        (".claude/rules/db/tables.md", "", True),
        ("web/CLAUDE.md", "", True),
        ("home/.claude/CLAUDE.md", "", True),
        ("AGENTS.md", None, True),
        ("AGENTS.md", "Be brief.", False),
        ("AGENTS.md", "See @AGENTS.md and @CLAUDE.md", True),
        ("AGENTS.md", "Write ` @AGENTS.md ` to import it.", False),
    ],
)
def test_rules_that_the_client_loads_are_skipped(acmctl, file, claude_md, skipped):
    if claude_md is not None:
        put("CLAUDE.md", claude_md)
    put(file, f"- {RULE}\n")
    assert Ledger().ingest(file).events
    assert (RULE not in injected(acmctl)) == skipped


def test_the_end_ingests_for_its_own_project_in_a_shared_ledger(acmctl, monkeypatch):
    monkeypatch.setenv("ACMCTL_LEDGER", str(Path("all.jsonl").absolute()))
    for project in ("a", "b"):
        Path(project, ".git").mkdir(parents=True)
    session(Say("user", f"From now on: {RULE}"))
    with monkeypatch.context() as client:
        client.setenv("CLAUDE_PROJECT_DIR", str(Path("a").absolute()))
        assert injected(acmctl, event="SessionEnd", cwd=str(Path("b").absolute())) == ""
    assert RULE in injected(acmctl, cwd="a", session_id="next")
    assert injected(acmctl, cwd="b", session_id="next") == block()


def test_a_session_with_nothing_to_remember_makes_no_ledger(acmctl):
    assert injected(acmctl, event="SessionEnd") == ""
    session(Say("user", "hello"))
    assert injected(acmctl, event="SessionEnd") == ""
    assert not Path(".acmctl").exists()


def test_what_was_injected_is_neither_evidence_nor_quoted_again(acmctl):
    session(Say("user", f"From now on: {RULE}"))
    injected(acmctl, event="SessionEnd")
    text, before = injected(acmctl, source="compact"), Ledger().path.read_bytes()
    assert text.count(RULE) >= 2
    attachment = {"type": "hook_additional_context", "content": [text]}
    records = claude_code([Say("user", f"{text}\nhello"), Say("assistant", "Hello.")])
    records.append({"type": "attachment", "attachment": attachment, "uuid": "h", "parentUuid": "u1"})
    save(Path("one.jsonl"), [record | {"sessionId": "two"} for record in records])
    injected(acmctl, event="SessionEnd", session_id="two")
    assert Ledger().path.read_bytes() == before
    assert RULE not in injected(acmctl, source="compact").partition("# Checkpoint")[2]


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        ((), b""),
        ((), b"\xff{"),
        ((), b"[1]"),
        ((), b'{"hook_event_name": "SessionEnd", "cwd": "gone"}'),
        ((), b'{"hook_event_name": "SessionEnd", "cwd": "\\u0000"}'),
        (("--new-flag", "x"), b'{"hook_event_name": "SessionStart"}'),
    ],
)
def test_a_failure_is_never_the_blocking_code(acmctl, arguments, stdin):
    done = acmctl("hook", "run", *arguments, stdin=stdin)
    assert (done.code, done.out) == (1, "")
    assert done.err.startswith("error: acmctl hook run: ")
