import json
import logging
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from acmctl.live.proxy import filing, retention
from acmctl.live.proxy.recording import Recorder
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
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("r") / "recorded"


def offered_text(seen):
    return Path(re.search(r"grep or read (\S+)", seen.raw.decode())[1])


def originals(folder):
    return [json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))]


@pytest.mark.parametrize("path", [MESSAGES, CHAT, RESPONSES])
def test_the_file_in_a_marker_has_the_lines_and_the_recording_serves_show_inspect_and_ingest(
    path, folder, upstream, start, acmctl
):
    assert start(recorder=Recorder(folder, True)).send(request_for(path), path).status == 200
    assert originals(folder) == [request_for(path)]
    sent = upstream.seen[0].raw.decode()
    text, segment = re.search(r"grep or read (\S+)", sent)[1], re.search(r"\[acm (s[^:]+):", sent)[1]
    assert all(f"s3 result: {line}\n" in Path(text).read_text() for line in output(0).splitlines())
    (file,) = folder.glob("*.json")
    assert acmctl("show", file, segment).code == acmctl("inspect", file).code == 0
    assert output(0) in acmctl("show", file, "s3").out
    assert "force-push" in acmctl("ingest", file, "--json", "--ledger", folder / "ledger.jsonl").out
    assert file.with_suffix(".lineage.jsonl").read_text().count("\n") > 40


def test_the_text_follows_every_compaction_and_comes_back_if_it_is_deleted(folder, upstream, start):
    proxy = start(recorder=Recorder(folder, True))
    for steps in range(8, 20):
        proxy.send(history(steps))
        text = offered_text(upstream.seen[-1])
        assert len(list(folder.glob("*.txt"))) <= 2
        seen = text.read_text() + upstream.seen[-1].raw.decode()
        assert all(line in seen for step in range(steps) for line in output(step).splitlines())
    text.unlink()
    proxy.send(history(19))
    assert text.exists()


@pytest.mark.parametrize(("keys", "systems"), [("ab", "ss"), ("aa", "st"), ("ab", "st")])
def test_two_users_who_open_alike_share_no_recording(folder, start, keys, systems):
    proxy = start(recorder=Recorder(folder, True))
    opening = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Hello!"}]
    for name, key, system in zip(("apple", "birch"), keys, systems, strict=True):
        request = history(20, name)
        proxy.send({**request, "system": system, "messages": opening + request["messages"]}, headers={"x-api-key": key})
    texts = [file.read_text() for file in folder.glob("*-1.json")]
    assert sorted(("apple" in text, "birch" in text) for text in texts) == [(False, True), (True, False)]


def test_one_persons_agent_keeps_its_recording_when_its_token_changes(folder, start):
    proxy = start(recorder=Recorder(folder, True), user="me")
    for steps in (2, 3):
        proxy.send(history(steps), headers={"authorization": f"Bearer {steps}"})
    assert originals(folder) == [history(3)]


@pytest.mark.usefixtures("acmctl")
def test_default_recordings_are_pruned_by_age_and_size_but_not_while_in_use(monkeypatch):
    files = {hours: retention.new_run_folder() / "a.json" for hours in (0, 0.5, 2, 3, 15 * 24)}
    for hours, file in files.items():
        file.parent.mkdir(parents=True)
        file.write_text("0123456789")
        os.utime(file, (time.time() - hours * 3600,) * 2)
    for most, left in [(100, [0, 0.5, 2, 3]), (30, [0, 0.5, 2]), (1, [0, 0.5])]:
        monkeypatch.setattr(retention, "MAX_STORED", most + 2)
        Recorder(files[0].parent, True)
        assert [hours for hours, file in files.items() if file.parent.exists()] == left


def test_markers_offer_no_command_that_would_fail(folder, upstream, start):
    for recorder in (None, Recorder(folder, False), Recorder(folder / "a]b", True)):
        start(recorder=recorder).send(history(20))
    assert [(b"[acm " in seen.raw, b"get it back" in seen.raw) for seen in upstream.seen] == [(True, False)] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX paths and permissions")
def test_a_short_path_is_offered_as_it_is(folder):
    assert "acmctl show /r/1.json ID" in Recorder(folder, False).read_back(Path("/r/1.json"))


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX paths and permissions")
def test_files_are_private_and_no_key_is_in_them_or_the_log(folder, upstream, start, caplog):
    caplog.set_level(logging.DEBUG)
    remote = {"mcp_servers": [{"authorization_token": KEY}], "tools": [{"type": "mcp", "headers": {"x": KEY}}]}
    start(recorder=Recorder(folder, True)).send(history(20) | remote, f"{MESSAGES}?key={KEY}", {"x-api-key": KEY})
    files = list(folder.iterdir())
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *files)] == [0o700, *[0o600] * 4]
    assert KEY not in caplog.text + "".join(file.read_text() for file in files)
    assert upstream.seen[0].raw.count(KEY.encode()) == 2


def test_conversations_with_one_opening_get_a_file_each_across_a_restart(folder, start):
    for steps in (2, 3):
        proxy = start(recorder=Recorder(folder, True))
        for name in "ab":
            proxy.send(history(steps, name))
    assert originals(folder) == [history(3, "a"), history(3, "b")]


def test_agents_that_are_given_one_task_at_once_get_a_file_each(folder, upstream, start):
    proxy = start(recorder=Recorder(folder, True))
    for steps in (0, 1, 20):
        for name in ("apple", "birch"):
            proxy.send(history(steps, name))
    assert originals(folder) == [history(20, "apple"), history(20, "birch")]


def chat_of(name, steps, shared=0):
    """A conversation that opens as everyone's does, and has `shared` steps in common with them too."""
    common = [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": "Hello!"},
        *history(shared)["messages"],
    ]
    own = json.loads(json.dumps(history(steps, name)["messages"][1:]).replace("fox", name))
    return history(0) | {"messages": [*common, {"role": "user", "content": f"I am {name}."}, *own]}


@pytest.mark.parametrize("user", ["", "me"])
@pytest.mark.parametrize("shared", [0, 10])
def test_a_text_holds_one_conversation_however_late_they_part(folder, upstream, start, shared, user):
    proxy = start(recorder=Recorder(folder, True), user=user)
    for steps in (6, 7, 14):
        for name in ("apple", "birch"):
            proxy.send(chat_of(name, steps, shared))
        apple, birch = (offered_text(seen).read_text() for seen in upstream.seen[-2:])
        assert ("apple" in apple, "birch" in apple, "birch" in birch, "apple" in birch) == (True, False, True, False)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("shared", [0, 10])
def test_users_of_one_key_keep_a_recording_each_across_restarts(folder, start, shared, local):
    for steps in (0, 1, 6):
        proxy = start(recorder=Recorder(folder, local))
        for name in ("apple", "birch"):
            proxy.send(chat_of(name, steps, shared))
        assert originals(folder) == [chat_of(name, steps, shared) for name in ("apple", "birch")]


def test_a_note_that_the_client_moves_to_each_request_makes_no_new_recording(folder, start):
    proxy = start(recorder=Recorder(folder, True))
    for steps in range(2, 7):
        request = history(steps)
        request["messages"].append({"role": "user", "content": f"The time is {steps}."})
        proxy.send(request)
    assert originals(folder) == [request]


def test_a_new_conversation_reads_no_recording_of_those_that_opened_alike(folder, start, monkeypatch):
    proxy, reads, read = start(recorder=Recorder(folder, False)), [], filing.recorded_history
    monkeypatch.setattr(filing, "recorded_history", lambda *given: reads.append(given) or read(*given))
    for number in range(12):
        proxy.send(chat_of(f"user{number}", 0))
    assert (len(originals(folder)), len(reads)) == (12, 1)


def test_a_lineage_that_grew_is_that_of_a_fresh_start(folder, start):
    proxy = start(recorder=Recorder(folder / "grown", False), user="me")
    for number, steps in enumerate([*range(14), 13, 9, 10]):
        fresh = folder / str(number)
        for one in (proxy, start(recorder=Recorder(fresh, False), user="me")):
            one.send(history(steps))
        (lineage,) = fresh.glob("*.jsonl")
        assert (folder / "grown" / lineage.name).read_text() == lineage.read_text()
        if steps == 11:
            (folder / "grown" / lineage.name).unlink()


def test_a_side_request_leaves_the_markers_of_the_conversation_as_they_were(folder, upstream, start):
    proxy, side = start(recorder=Recorder(folder, True), user="me"), history(20)
    side["messages"].append({"role": "user", "content": "Suggest a title."})
    for request in (history(20), side, history(20)):
        proxy.send(request)
    assert upstream.seen[0].raw == upstream.seen[2].raw
    assert originals(folder) == [history(20)]


@pytest.mark.parametrize(("headers", "ending"), [({"x-claude-code-session-id": "1"}, "-1-branch1"), ({}, "-1")])
def test_a_rewind_keeps_the_abandoned_branch_and_the_markers(folder, upstream, start, headers, ending):
    proxy = start(recorder=Recorder(folder, True))
    for steps in (15, 20, 15):
        proxy.send(history(steps), headers=headers)
    assert originals(folder) == [history(20), history(15)]
    assert min(folder.glob("*.json")).stem.endswith(ending)
    assert upstream.seen[0].raw == upstream.seen[2].raw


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
        assert "21 requests in 1 conversation;" in acmctl("replay", *names).out
    assert "is a lineage" in acmctl("replay", lineage).err
    file.with_stem(f"{file.stem}-branch1").write_bytes(file.read_bytes())
    assert "21 requests in 1 conversation;" in acmctl("replay", folder.parent).out


def test_git_ignores_a_folder_that_the_proxy_made_and_no_other(tmp_path, start):
    folder = tmp_path / "recorded"
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    start(recorder=Recorder(folder, True)).send(history(20))
    status = subprocess.run(["git", "status", "--short", folder], cwd=tmp_path, capture_output=True, check=True)
    assert originals(folder) and not status.stdout
    Recorder(tmp_path, True)
    assert not (tmp_path / ".gitignore").exists()


@pytest.mark.parametrize("steps", [0, 15])
def test_a_slow_request_does_not_displace_the_recording_of_one_that_overtook_it(folder, start, monkeypatch, steps):
    recorder, held = Recorder(folder, True), []
    proxy = start(recorder=recorder)
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "write", lambda *given: held.append(given))
        proxy.send(history(steps))
    proxy.send(history(20))
    recorder.write(*held[0])
    assert originals(folder) == [history(20)]
