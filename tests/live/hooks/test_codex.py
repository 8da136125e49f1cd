import json
from pathlib import Path

import pytest

from acmctl import Ledger
from tests.builders import Say, codex, save

RULE = "Never touch the billing tables."
ROLLOUT = Path("rollout-2026-01-01T00-00-00-one.jsonl")


@pytest.fixture(autouse=True)
def project(acmctl, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "/of/the/claude/that/started/codex")
    Path(".git").mkdir()
    save(ROLLOUT, codex([Say("user", f"From now on: {RULE}"), Say("assistant", "Done.")]))


def run(acmctl, event, **fields):
    call = {"hook_event_name": event, "session_id": "one", "cwd": ".", "transcript_path": str(ROLLOUT)}
    return acmctl("hook", "run", stdin=json.dumps(call | fields))


@pytest.mark.parametrize(("flags", "file"), [((), ".codex/hooks.json"), (("--user",), "home/.codex/hooks.json")])
def test_the_hooks_are_installed_within_codexs_limits_and_removed(acmctl, flags, file):
    assert "warning" not in acmctl("hook", "install", "--client", "codex", *flags).err
    start, end = (groups[0]["hooks"][0] for groups in json.loads(Path(file).read_text())["hooks"].values())
    assert (start["additionalContextLimit"], end["timeout"]) == (0, 3)
    assert not Path(".claude").exists()
    acmctl("hook", "uninstall", "--client", "codex", *flags)
    assert not Path(file).parent.exists()


def test_the_end_ingests_the_session_and_the_next_start_has_its_rule(acmctl):
    assert RULE not in run(acmctl, "SessionStart", source="startup").out
    assert run(acmctl, "SessionEnd").code == 0
    assert RULE in run(acmctl, "SessionStart", source="startup", session_id="two", transcript_path=None).out


def test_a_failed_ingest_is_reported(acmctl):
    Path(".acmctl").mkdir()
    Path(".acmctl/ledger.jsonl").write_text("not\njson\n")
    done = run(acmctl, "SessionEnd")
    assert done.code == 1
    assert "ledger.jsonl" in done.err


def test_the_checkpoint_follows_a_compaction(acmctl):
    [reply] = run(acmctl, "SessionStart", source="compact").rows
    assert RULE in reply["hookSpecificOutput"]["additionalContext"].partition("# Checkpoint")[2]
    assert "systemMessage" not in reply


@pytest.mark.parametrize(
    ("file", "beside", "skipped"),
    [("AGENTS.md", "CLAUDE.md", True), ("CLAUDE.md", "README", False), ("AGENTS.md", "AGENTS.override.md", False)],
)
def test_only_the_rules_that_codex_loads_are_skipped(acmctl, file, beside, skipped):
    Path(file).write_text(f"- {RULE}\n")
    Path(beside).write_text("Be brief.")
    assert Ledger().ingest(file).events
    assert (RULE not in run(acmctl, "SessionStart", source="startup").out) == skipped
