"""The plugin's JavaScript, run by node with the real engine behind it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl.base.errors import AcmError
from acmctl.live.plugin import COMPACTED, plugin_files
from tests.live.plugin.client import Client

ACMCTL = [sys.executable, "-m", "acmctl"]


@pytest.fixture
def client(tmp_path):
    client = Client(tmp_path / "session.jsonl")
    client.say("Count the stock.")
    client.work(20)
    return client


def fire(client, *events, commands=(ACMCTL,), budget=4000, at=None):
    if not shutil.which("node"):
        pytest.skip("needs node")
    folder = client.file.with_name("plugin")
    for name, data in plugin_files(commands, budget, at).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    given = json.dumps({"transcriptPath": str(client.file), "events": events})
    host = ["node", Path(__file__).with_name("host.mjs"), folder]
    return json.loads(subprocess.run(host, input=given, capture_output=True, text=True, check=True).stdout)


def compaction(client, trigger="manual", **fields):
    rows = [{"handle": record["uuid"], "text": "the client's row"} for record in client.held]
    return "session.compact", {"trigger": trigger, "messages": rows, **fields}


def test_a_compaction_returns_the_clients_own_rows_and_rebuilt_ones(client):
    seen = fire(client, compaction(client, instructions="step 3 row 33"), commands=[["no-such-program"], ACMCTL])
    rows = seen["results"][0]["messages"]
    assert {row["text"] for row in rows if "handle" in row} == {"the client's row"}
    assert "step 3 row 33 " in json.dumps(rows)
    assert [line.split(" from ")[0] for line in seen["lines"]] == ["Compacted the conversation"]
    assert seen["env"] == {COMPACTED: "1"}


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["no-such-program"], "no-such-program"),
        ([sys.executable, "-c", "exit('broken')"], "broken"),
        ([sys.executable, "-c", "print('no JSON')"], "JSON"),
        ([sys.executable, "-c", "import time; time.sleep(60)", "hang"], "no answer in 30 seconds"),
    ],
)
def test_the_summary_runs_and_the_user_is_told_if_acmctl_does_not_answer(client, command, said):
    seen = fire(client, compaction(client, "auto"), commands=[command])
    assert seen["results"] == ["the client's own"]
    assert said in seen["lines"][0]


def test_a_summary_after_a_compaction_gets_its_checkpoint(client):
    seen = fire(client, compaction(client), compaction(client, agentId="unknown"))
    assert seen["results"][1] == "the client's own"
    assert seen["env"] == {COMPACTED: "0"}


def test_no_summary_is_made_ahead_of_time_or_for_a_session_that_fits(client):
    seen = fire(client, compaction(client, "precompute"), compaction(client), budget=90_000)
    assert [list(result) for result in seen["results"]] == [["skip"], ["skip"]]


def test_the_start_adds_the_tools_and_moves_the_point_of_compaction(client):
    recall = {"tool": "mcp__acmctl__recall", "query": "step 3 row 33"}
    search = {"tool": "mcp__acmctl__search", "query": ""}
    seen = fire(client, ("session.start", {}), ("tool.call", recall), ("tool.call", search), at=100_000)
    assert seen["tools"] == ["recall", "search"]
    assert seen["env"] == {COMPACTED: "0", "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "133000"}
    assert "step 3 row 33 of the count" in seen["results"][1]["result"]
    assert "no word to search for" in seen["results"][2]["deny"]


@pytest.mark.parametrize(("budget", "at"), [(8000, 66_000), (8000, 2_000_000), (60_000, 100_000)])
def test_a_point_of_compaction_that_cannot_work_is_refused(budget, at):
    with pytest.raises(AcmError, match="--at"):
        plugin_files([ACMCTL], budget, at)
