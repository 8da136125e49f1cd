import json
import logging
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl.compaction.markers import notice
from acmctl.compaction.recall import command_offer
from acmctl.live.proxy.recording import VARIABLE, Recorder
from tests.live.conftest import BUDGET, KEY, history, output
from tests.live.upstream import CHAT, MESSAGES, RESPONSES, tokens


def request_for(path):
    chat, items = history(0)["messages"], history(0)["messages"]
    for step in range(20):
        function, name = {"name": "bash", "arguments": json.dumps({"command": f"cat {step}"})}, f"c{step}"
        chat.append({"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]})
        chat.append({"role": "tool", "tool_call_id": name, "content": output(step)})
        items.append({"type": "function_call", "call_id": name, **function})
        items.append({"type": "function_call_output", "call_id": name, "output": output(step)})
    return {MESSAGES: history(20), CHAT: {"messages": chat}, RESPONSES: {"input": items}}[path]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recorded"


def originals(folder):
    return [json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))]


@pytest.mark.parametrize("path", [MESSAGES, CHAT, RESPONSES])
def test_the_command_in_a_marker_works_and_so_do_inspect_and_ingest(path, folder, upstream, start, acmctl):
    assert start(recorder=Recorder(folder, True)).send(request_for(path), path).status == 200
    assert originals(folder) == [request_for(path)]
    sent = upstream.seen[0].raw.decode()
    name, segment = re.search(rf"acmctl show \${VARIABLE}/(\S+) ID", sent)[1], re.search(r"\[acm (s[^:]+):", sent)[1]
    file = folder / name
    assert acmctl("show", file, segment).code == acmctl("inspect", file).code == 0
    assert output(0) in acmctl("show", file, "s3").out
    assert "force-push" in acmctl("ingest", file, "--json", "--ledger", folder / "ledger.jsonl").out
    assert file.with_suffix(".lineage.jsonl").read_text().count("\n") > 40


def test_the_first_marker_has_room_for_a_whole_command(folder):
    command = Recorder(folder, True).read_back(folder / "12345678-1.json")
    assert f"{command} ID" in notice(command_offer(command))


def test_markers_offer_no_command_that_would_fail(folder, upstream, start):
    for recorder in (None, Recorder(folder, False), Recorder(folder / "two words", True)):
        start(recorder=recorder).send(history(20))
    assert [(b"[acm " in seen.raw, b"acmctl show" in seen.raw) for seen in upstream.seen] == [(True, False)] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX paths and permissions")
def test_a_short_path_is_offered_as_it_is(folder):
    assert Recorder(folder, False).read_back(Path("/r/1.json")) == "acmctl show /r/1.json"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX paths and permissions")
def test_files_are_private_and_no_key_is_in_them_or_the_log(folder, upstream, start, caplog):
    caplog.set_level(logging.DEBUG)
    remote = {"mcp_servers": [{"authorization_token": KEY}], "tools": [{"type": "mcp", "headers": {"x": KEY}}]}
    start(recorder=Recorder(folder, True)).send(history(20) | remote, f"{MESSAGES}?key={KEY}", {"x-api-key": KEY})
    files = list(folder.iterdir())
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *files)] == [0o700, 0o600, 0o600, 0o600]
    assert KEY not in caplog.text + "".join(file.read_text() for file in files)
    assert upstream.seen[0].raw.count(KEY.encode()) == 2


def test_conversations_with_one_opening_get_a_file_each_across_a_restart(folder, start):
    for steps in (2, 3):
        proxy = start(recorder=Recorder(folder, True))
        for name in "ab":
            proxy.send(history(steps, name))
    assert originals(folder) == [history(3, "a"), history(3, "b")]


def test_a_side_request_leaves_the_markers_of_the_conversation_as_they_were(folder, upstream, start):
    proxy, side = start(recorder=Recorder(folder, True)), history(20)
    side["messages"].append({"role": "user", "content": "Suggest a title."})
    for request in (history(20), side, history(20)):
        proxy.send(request)
    assert upstream.seen[0].raw == upstream.seen[2].raw
    assert originals(folder) == [history(20)]


def test_a_rewind_keeps_the_abandoned_branch(folder, start):
    proxy = start(recorder=Recorder(folder, True))
    for steps in (20, 15):
        proxy.send(history(steps))
    assert originals(folder) == [history(20), history(15)]


def test_a_folder_that_cannot_be_written_does_not_stop_compaction(folder, upstream, start, caplog):
    proxy = start(recorder=Recorder(folder, True))
    shutil.rmtree(folder)
    folder.touch()
    assert proxy.send(history(20)).status == 200
    assert tokens(upstream.seen[0].body) <= BUDGET and "not recorded" in caplog.text


def test_replay_takes_the_folder_or_all_its_files_and_counts_each_conversation_once(folder, start, acmctl):
    start(recorder=Recorder(folder, True)).send(history(20))
    (file,), (lineage,) = folder.glob("*.json"), folder.glob("*.jsonl")
    for names in ([file], [folder], [file, lineage]):
        assert acmctl("replay", *names).out.startswith("21 requests in 1 conversation;")
    assert "is a lineage" in acmctl("replay", lineage).err
    file.with_stem(f"{file.stem}-branch1").write_bytes(file.read_bytes())
    assert acmctl("replay", folder.parent).out.startswith("21 requests in 1 conversation;")


def test_git_ignores_a_folder_that_the_proxy_made_and_no_other(tmp_path, folder, start):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    start(recorder=Recorder(folder, True)).send(history(20))
    status = subprocess.run(["git", "status", "--short", folder], cwd=tmp_path, capture_output=True, check=True)
    assert originals(folder) and not status.stdout
    Recorder(tmp_path, True)
    assert not (tmp_path / ".gitignore").exists()
