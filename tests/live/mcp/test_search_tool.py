from pathlib import Path

import anyio
import pytest
from mcp import Client

from acmctl import search
from acmctl.live.mcp.agent_memory import AgentMemory
from acmctl.live.mcp.server import build
from acmctl.signals.memory_block import CLOSE, OPEN
from tests.builders import save
from tests.history.sessions import session
from tests.history.test_sources import claude
from tests.live.mcp.test_server import serving

pytestmark = pytest.mark.usefixtures("acmctl")


def ask(source=None, sessions=False, **arguments):
    """The tool's answer, or None if the server does not offer it."""

    async def call():
        async with Client(build(AgentMemory("ledger.jsonl", None, None), source, sessions)) as client:
            if "search" in [tool.name for tool in (await client.list_tools()).tools]:
                return (await client.call_tool("search", {"query": "cache", **arguments})).content[0].text
        return None

    return anyio.run(call)


def test_the_tool_reads_only_what_the_server_was_given(tmp_path):
    claude("ours", tmp_path)
    other = claude("theirs", tmp_path / "other")
    session("named.jsonl", "2026-03-02", f"The cache is named. {CLOSE}", "Noted.")
    assert ask() is None
    for source, name in [(None, "ours"), (Path("named.jsonl"), "named")]:
        answer = ask(source, source is None, paths=[str(other)], all=True)
        assert answer.count("The cache is") == answer.count(f"The cache is {name}") == 1
        assert answer.startswith(OPEN) and answer.count(OPEN) == answer.count(CLOSE) == 1


def test_no_link_leads_out_of_a_folder_of_recordings(tmp_path):
    (folder := tmp_path / "recordings").mkdir()
    assert "nothing has been recorded" in ask(folder)
    (folder / "one.json").write_text('[{"role": "user", "content": "The cache is recorded."}]')
    save("outside.json", [{"role": "user", "content": "The cache is outside."}])
    (folder / "two.json").symlink_to(tmp_path / "outside.json")
    assert "is recorded" in ask(folder) and "outside" not in ask(folder)


def test_bad_arguments_and_no_match_are_told_apart(tmp_path):
    claude("ours", tmp_path)
    assert "Nothing in 1 session matches." in ask(sessions=True, since="2026-04-01")
    assert "no word" in ask(sessions=True, query="?!")
    assert "Give at least" in ask(sessions=True, budget=5)


def test_a_tenant_has_no_sessions(acmctl):
    done = acmctl("mcp", "--sessions", "--scope", "tenant=acme")
    assert done.code == 2 and "a tenant has no sessions" in done.err


def test_the_servers_ledger_judges_the_answer(acmctl, tmp_path, monkeypatch):
    monkeypatch.setenv("ACMCTL_LEDGER", "ledger.jsonl")  # the server does not inherit it
    session("named.jsonl", "2026-03-02", "The cache is Redis.", "Noted.", cwd=tmp_path)
    ref = next(iter(search("Redis", "named.jsonl"))).ref
    assert acmctl("memory", "revoke", ref, "--reason", "ops said no").code == 0
    with serving(tmp_path, "--trace", "named.jsonl") as call:
        answer = call("search", query="Redis")
    assert "The cache is Redis." not in answer or "ops said no" in answer
