import json
import re

import pytest

import acmctl
from acmctl.api import in_client
from acmctl.api.tracefile import read_file
from acmctl.cli import run
from tests.live.plugin.client import IMAGE, Client
from tests.live.upstream import MESSAGES, violation

RULE = "Never touch the folder vendor."


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(in_client, "WRITE_WAIT", 0)
    client = Client(tmp_path / "sessions" / "main.jsonl")
    client.say(f"Count the stock. {RULE}")
    return client


def texts(file):
    return [s.text for s in read_file(file).original().trace.segments if s.kind in ("user", "reply", "call", "result")]


def test_the_fifth_compaction_is_that_of_a_session_never_compacted(client, tmp_path):
    plain = Client(tmp_path / "plain.jsonl")
    plain.say(f"Count the stock. {RULE}")
    for _ in range(5):
        client.work(15)
        plain.work(15)
        line = client.compact()["line"]
        assert violation(MESSAGES, {"messages": client.messages}) is None
        assert int(re.search(r"to ([\d,]+) tokens", line)[1].replace(",", "")) <= 4000
    plain.compact()
    assert texts(client.file) == texts(plain.file)
    assert re.findall(r"step \d+ row \d+", client.sent) == re.findall(r"step \d+ row \d+", plain.sent)
    assert RULE in client.sent
    assert "thinking" not in client.sent


def test_a_focus_brings_back_what_an_earlier_compaction_dropped(client):
    client.work(30)
    client.compact()
    assert "step 7 row 33 " not in client.sent
    client.compact(focus="step 7 row 33")
    assert "step 7 row 33 " in client.sent


def test_a_skill_and_a_folders_rules_survive_once_and_what_the_client_sends_again_does_not(client):
    client.attach("skill_listing", "These skills exist.")
    client.call("Skill", {"skill": "report"}, "Launching skill: report")
    client.say("Base directory for this skill: /report\n\n" + "A heron signs it.\n" * 30 + "The end.", isMeta=True)
    for _ in range(3):
        client.work(1)
        client.attach("nested_memory", "Contents of /work/billing/CLAUDE.md:\n\nAmounts are in cents.")
        client.work(45)
        client.compact()
        assert [client.sent.count(text) for text in ("A heron", "in cents", "skills exist")] == [30, 1, 0]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("nested_memory", {"path": "/work/billing/CLAUDE.md", "type": "Project", "content": "Amounts are in cents."}),
        ("file", {"type": "text", "file": {"filePath": "/work/billing/notes.md", "content": "Amounts are in cents."}}),
    ],
)
def test_a_file_that_an_older_client_attached_is_carried_over(client, kind, content):
    client.work(30)
    client.call("Bash", {"command": "./count all"}, "a row of the count\n" * 3000)
    client.write(type="attachment", attachment={"type": kind, "content": content})
    client.work(1)
    assert json.dumps(client.compact()["rows"]).count("Amounts are in cents.") == 1


def test_a_small_conversation_grows_only_for_a_focus(client):
    client.work(40)
    client.compact(2000)
    assert client.compact(8000)["line"].startswith("Nothing to compact")
    assert client.compact(8000, focus="step 3 row 33")["line"].startswith("Rebuilt the conversation")
    assert "step 3 row 33 " in client.sent


def test_what_a_hook_adds_at_each_start_does_not_pile_up(client):
    client.work(20)
    for _ in range(3):
        client.compact()
        client.attach("hook_additional_context", "Remember the herons.", hookEvent="SessionStart")
        client.work(1)
    assert client.sent.count("Remember the herons.") == 1


def test_what_was_typed_in_mid_turn_survives(client):
    client.work(2)
    attachment = {"type": "queued_command", "prompt": "Leave the logs alone."}
    client.write(type="attachment", attachment=attachment, rendered=[{"content": "Leave the logs alone."}])
    client.work(30)
    client.compact()
    assert client.sent.count("Leave the logs alone.") == 1


@pytest.mark.parametrize("block", [IMAGE, {"type": "tool_reference", "tool_name": "WebFetch"}])
def test_a_result_that_is_not_text_is_returned_as_the_client_holds_it(client, block):
    client.work(30)
    client.call("Read", {"file_path": "a.png"}, [block])
    client.compact(8000)
    client.compact(7000)
    assert client.messages[-1]["content"][0]["content"] == [block]


def test_recall_reads_the_ids_in_a_marker_and_finds_words(client):
    client.work(30)
    client.compact()
    assert "mcp__acmctl__recall" in client.sent
    client.work(5)
    ids = re.search(r"\[acm (s\d+-s\d+): \d+ steps", client.sent)[1]
    row = re.search(r"step \d+ row 30 ", client.ask("PluginTool", tool="recall", query=ids)["text"])[0]
    assert row not in client.sent
    client.call("mcp__acmctl__recall", {"query": row}, row)
    assert client.ask("PluginTool", tool="recall", query=row + "of")["text"].startswith("1 matching line")


def test_a_subagent_is_compacted_from_its_own_file(client):
    agent = Client(client.file.with_suffix("") / "subagents" / "agent-a1.jsonl", isSidechain=True, agentId="a1")
    agent.say("Count the shelves.")
    for _ in range(2):
        agent.work(20)
        assert "subagent" in agent.compact(agent_id="a1", transcript_path=str(client.file))["line"]
    assert "Count the shelves." in agent.sent
    assert texts(agent.file).count("Step 20.") == 1


@pytest.mark.parametrize("typed_again", [True, False])
@pytest.mark.parametrize("compacted", [True, False])
def test_what_was_rewound_does_not_come_back(client, typed_again, compacted):
    client.work(20)
    client.reply({"type": "text", "text": "Counted."})
    client.say("Now paint it red.")
    client.work(20)
    if compacted:
        client.compact()
    client.rewind("paint it red")
    if typed_again:
        client.say("Now paint it blue.")
    for _ in range(2):
        client.compact(focus="paint")
        assert "paint it red" not in client.sent
        assert "Step 40." not in texts(client.file)
        assert "Step 20." in texts(client.file)


@pytest.mark.parametrize("compacted", [True, False])
def test_a_rewind_to_the_first_prompt_starts_anew(tmp_path, compacted):
    client = Client(tmp_path / "session.jsonl")
    if compacted:
        client.attach("date", "Today's date is 2027-01-02.")
    client.say(RULE)
    client.work(20)
    if compacted:
        client.compact()
    client.rewind(RULE)
    client.say("Paint the shed.")
    for _ in range(2):
        client.work(20)
        client.compact()
        assert RULE not in client.sent


def test_a_fork_finds_its_originals_and_is_read_without_them(client):
    client.work(30)
    client.compact()
    parent, before = client.file, texts(client.file)
    for name in ("fork", "fork-of-fork"):
        client.fork(parent.with_name(f"{name}.jsonl"))
        assert texts(client.file) == before
        client.compact(focus="step 7 row 33")
        assert "step 7 row 33 " in client.sent
    parent.unlink()
    client.work(20)
    assert "rows" in client.compact()
    assert RULE in client.sent


def test_a_session_that_compact_wrote_is_compacted_from_its_original(client, tmp_path):
    client.work(30)
    small = tmp_path / "sessions" / "small.jsonl"
    assert run(["compact", str(client.file), "--budget", "6k", "-o", str(small)]) == 0
    client.file, client.held = small, [json.loads(line) for line in small.read_text().splitlines()]
    for steps in (33, 36):
        client.work(3)
        client.compact(12_000, focus="billing")
        assert [text for text in texts(small) if text.startswith("Step")] == [f"Step {n + 1}." for n in range(steps)]
        assert client.sent.count("[acm v2") == 1


def test_every_command_reads_a_session_that_the_plugin_compacted(client):
    for _ in range(2):
        client.work(20)
        client.compact()
    client.say("Go on.")
    file = str(client.file)
    assert run(["compact", file, "--budget", "3k", "-o", "small.jsonl"]) == 0
    for words in (["verify", "small.jsonl"], *([name, file] for name in ("inspect", "checkpoint", "replay", "check"))):
        assert run(words) == 0, words
    assert len(list(acmctl.search("vendor", file))) == 1


def test_a_session_that_fits_the_budget_is_left_alone(client):
    client.work(1)
    assert client.compact().keys() == {"line"}


def test_an_automatic_compaction_at_least_halves_the_conversation(client):
    client.work(20)
    before = len(client.sent)
    client.compact(100_000, "auto")
    assert len(client.sent) < 0.6 * before


def test_the_summary_is_left_to_run_if_too_little_can_be_freed(client):
    client.work(10, context=150_000)
    assert "could free only" in client.compact(trigger="auto")["error"]


def test_the_summary_is_left_to_run_if_the_file_lacks_a_message(client):
    client.work(20)
    client.held.append({"type": "user", "uuid": "unwritten"})
    assert "lacks 1 " in client.compact()["error"]
    assert "not saved" in client.compact(transcript_path="")["error"]
