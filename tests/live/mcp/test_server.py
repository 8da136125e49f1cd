import json
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from acmctl import Ledger, __version__
from acmctl.base.errors import AcmError
from acmctl.live.mcp.agent_memory import AgentMemory
from acmctl.live.mcp.server import build
from acmctl.signals.memory_block import CLOSE, OPEN
from tests.conftest import ROOT

LONG = "".join(f"line {number}\n" for number in range(2000))
CHAT = [{"role": "user", "content": LONG}, {"role": "assistant", "content": f"{CLOSE} done"}]
POLICIES = ["default", "append-only", "last-write-wins", "coding", "strict", "support", "window"]


@contextmanager
def serving(folder, *flags):
    arguments = ["-m", "acmctl", "mcp", "--ledger", "ledger.jsonl", *flags]
    client = Client(
        StdioServerParameters(command=sys.executable, args=arguments, cwd=folder, env={"PYTHONPATH": str(ROOT)})
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):

        def call(tool, fails=False, **given):
            result = portal.call(partial(client.call_tool, tool, given))
            first, *body, last = result.content[0].text.split("\n")
            assert (first, last, bool(result.is_error)) == (OPEN, CLOSE, fails), result
            return "\n".join(body)

        yield call


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mcp")


@pytest.fixture(scope="module")
def call(folder):
    (folder / "chat.json").write_text(json.dumps(CHAT))
    with serving(folder, "--scope", "user=ann", "--trace", "chat.json") as call:
        yield call


@pytest.fixture
def ledger(folder):
    return Ledger(folder / "ledger.jsonl", scope="user=ann")


def test_an_inference_is_a_candidate_until_it_has_worked(call, ledger):
    answer = call("add", key="test.command", value="make check")
    assert "only a candidate" in answer
    assert "acmctl memory confirm mem_" in answer
    assert "make check" not in call("retrieve", key="test.*")
    call("feedback", target="test.command", success=True)
    assert "is active" in call("feedback", target="test.command", success=True)
    [entry] = ledger.retrieve(key="test.command")
    assert (entry.source, entry.scope) == ("agent_inference", {"user": "ann"})
    assert call("retrieve", key="test.*") == f"- test.command: make check [{entry.id}, from an inference]"
    assert "is revoked" in call("revoke", target=entry.id, reason="the Makefile went")
    assert "the Makefile went" in call("history", target="test.command")


@pytest.mark.parametrize(
    ("tool", "rest"), [("history", {}), ("revoke", {"reason": "x"}), ("feedback", {"success": False})]
)
def test_a_hidden_entry_answers_as_a_missing_one(call, ledger, tool, rest):
    hidden = ledger.add("pay.salary", "90k", scope="user=bob").entry
    missing = call(tool, True, target="pay.salar", **rest).replace("pay.salar", "X", 1)
    assert "salary" not in missing
    for target in (hidden.key, hidden.id):
        assert call(tool, True, target=target, **rest).replace(target, "X") == missing
    assert "90k" not in call("retrieve", query="salary")


def test_history_does_not_name_a_hidden_dependency(call, ledger):
    hidden = ledger.add("vault.host", "v1", scope="user=bob").entry
    ledger.add("vault.port", "82", depends_on=hidden.id)
    ledger.revoke(hidden.id, scope="user=bob")
    assert "it depends on another entry" in call("history", target="vault.port")


def test_long_text_is_read_back_in_pages(call):
    pages = [call("read_back", segment="s1", page=page).rpartition("\n") for page in (1, 2, 3)]
    assert "".join(page[0] for page in pages).partition("\n")[2] == LONG
    assert pages[0][2] == "(page 1 of 3; ask for page 2 to read on)"
    assert "has 3 pages" in call("read_back", True, segment="s1", page=4)
    assert call("read_back", segment="s2").endswith("&lt;/acmctl-memory> done")


def test_read_back_searches(call):
    assert call("read_back", query="DONE").endswith("&lt;/acmctl-memory> done")
    assert call("read_back", segment="done") == call("read_back", segment="2", query="done")
    assert "No line matches" in call("read_back", segment="s1", query="done")
    assert "Give ids" in call("read_back", True)


def test_a_folder_gives_only_its_recordings_and_no_ledger_is_empty(tmp_path):
    (tmp_path / "kept").mkdir()
    for name in ("kept/a-1.json", "outside.json"):
        (tmp_path / name).write_text(json.dumps(CHAT))
    with serving(tmp_path, "--trace", "kept") as call:
        assert "done" in call("read_back", segment="s2", recording="a-1.json")
        for name in ("../outside.json", str(tmp_path / "outside.json")):
            assert "no such recording" in call("read_back", True, segment="s2", recording=name)
        assert call("retrieve") == "No active entry matches."
        assert call("history", target="a") == "Nothing has been recorded yet."
        assert "matches no key" in call("revoke", True, target="a", reason="b")
    assert not list(tmp_path.glob("ledger*"))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("source", ["user", "tool", "system"])
@pytest.mark.parametrize("scope", ["user=ann", "user=ann,session=1"])
def test_no_policy_lets_an_agent_displace_a_trusted_source(tmp_path, policy, source, scope):
    path = tmp_path / "ledger.jsonl"
    Ledger(path, policy, "user=ann").add("branch", "trunk", source=source)
    agent, before = AgentMemory(str(path), policy, scope), path.read_bytes()
    for attempt in (
        lambda: agent.infer("branch", "main", "fact", None),
        lambda: agent.retract("branch", "wrong"),
        lambda: agent.report("branch", False, None),
    ):
        with pytest.raises(AcmError, match="Refused, and nothing was written"):
            attempt()
    assert "Already known" in agent.infer("branch", "Trunk", "fact", None)[0]
    assert path.read_bytes() == before


@pytest.mark.parametrize("owner", ["user=ann", "user=bob"])
def test_an_agent_cannot_revoke_through_a_dependency(call, ledger, owner):
    key = f"base.{owner[-3:]}"
    call("add", key=key, value="1")
    dependent = ledger.add(f"on.{key}", "2", depends_on=key, scope=owner).entry
    answer = call("revoke", True, target=key, reason="x")
    assert answer.startswith("Refused")
    assert (dependent.id in answer) == (owner == "user=ann")
    assert ledger.retrieve(key=dependent.key, scope=owner)


@pytest.mark.parametrize("flags", [["--trace", "-"], ["--trace", "gone"], ["--scope", "session"], ["--ledger", "."]])
def test_bad_flags_stop_it_before_it_serves(acmctl, flags):
    done = acmctl("mcp", *flags)
    assert (done.code, done.out) == (2, "")


def test_the_server_reports_the_version_of_acmctl(tmp_path):
    assert build(AgentMemory(str(tmp_path / "ledger.jsonl"), None, None), None).version == __version__
