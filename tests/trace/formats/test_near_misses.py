import json
import shutil
from pathlib import Path

import pytest

import acmctl
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.originals import find_original
from acmctl.compaction.readback import segments_in
from acmctl.compaction.verify import verify
from acmctl.signals.reading import read_trace
from tests.trace.formats.near_misses import (
    ASIDE,
    ORIGINALS,
    amp,
    as_lines,
    hermes,
    letta_code,
    listing,
    queue,
    rows,
    session,
)

RELEASED = Path(__file__).parent / "read_by_0_2_0"
AGAIN = {"type": "user", "message": {"role": "user", "content": ASIDE}}
ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": ASIDE}}


def read(records):
    trace = read_trace(as_lines(records), "trace.jsonl")
    trace.count(tokenizer_for("auto", None))
    return trace


def texts(records, kind):
    return [segment.text for segment in read(records).segments if segment.kind == kind]


def findings(output, *originals):
    return verify(read_trace(output.read_bytes(), str(output)), output, originals).findings


def compacted(records, folder, budget):
    """The text of an output that has been verified."""
    (folder / "in.jsonl").write_bytes(as_lines(records))
    acmctl.Trace(folder / "in.jsonl").compact(budget, output=folder / "out.jsonl")
    assert not findings(folder / "out.jsonl")
    return (folder / "out.jsonl").read_text()


@pytest.mark.parametrize(
    ("during", "after"),
    [
        ([queue("enqueue", ASIDE), queue("remove")], []),
        ([queue("enqueue", ASIDE), queue("remove", ASIDE)], []),
        ([queue("enqueue", [{"type": "text", "text": ASIDE}])], []),
        ([queue("enqueue", ASIDE), queue("remove"), ATTACHED], []),
        ([queue("enqueue", ASIDE)], [queue("dequeue"), AGAIN]),
    ],
)
def test_text_typed_in_mid_turn_is_the_users_once_and_is_kept(during, after, tmp_path):
    records = session(during, after)
    assert texts(records, "user")[1:] == [ASIDE]
    assert ASIDE in compacted(records, tmp_path, 400)


def test_queued_messages_that_were_sent_as_one_are_not_doubled():
    joined = {"type": "user", "message": {"role": "user", "content": f"{ASIDE}\nThen push."}}
    records = session([queue("enqueue", ASIDE), queue("enqueue", "Then push.")], [joined])
    assert texts(records, "user")[1:] == [f"{ASIDE}\nThen push."]


@pytest.mark.parametrize(
    "during",
    [
        [queue("enqueue", ASIDE), queue("popAll", ASIDE)],
        [queue("enqueue", "/model opus")],
        [queue("enqueue", "<task-notification>The build is done.</task-notification>")],
        [queue("enqueue", '{"task_id":"b1","description":"make all"}')],
    ],
)
def test_what_no_person_sent_through_the_queue_is_not_read(during):
    assert [s.text for s in read(session(during)).segments] == [s.text for s in read(session()).segments]


@pytest.mark.parametrize("column", ["trajectory", "chat", "dialog"])
def test_rows_of_a_data_set_are_episodes(column, tmp_path):
    assert len(read(rows(column)).episodes) == 3
    output = compacted(rows(column), tmp_path, 400)
    assert all(f"Task {n}" in output for n in range(3))


def test_swe_agents_observations_are_not_the_users_words():
    assert texts(rows(), "user") == [f"Task {n}: mend it." for n in range(3)]


@pytest.mark.parametrize(
    "cells", [lambda chat: {"trajectory": json.dumps(chat)}, lambda chat: {"chosen": chat, "rejected": chat}]
)
def test_rows_without_one_plain_conversation_are_refused(cells):
    with pytest.raises(AcmError, match="no conversation in a known format"):
        read([{"exit_status": "submitted", **cells(row["trajectory"])} for row in rows()])


@pytest.mark.parametrize("names", [("argsText", "resultText"), ("tool_args", "tool_response"), ("args", "returnValue")])
def test_a_result_on_its_calls_line_is_a_result(names, tmp_path):
    results = read(letta_code(*names)).segments[1:]
    assert [(s.kind, s.failed) for s in results] == [("result", False)] * 5 + [("result", True)]
    assert (results[2].arguments, results[2].texts[-1]) == ({"file_path": "rates2.py"}, listing(2))
    assert "rounded" in compacted(letta_code(*names), tmp_path, 400)


@pytest.mark.parametrize("copy", ["reasoning", "reasoning_details"])
def test_reasoning_that_is_stored_twice_counts_once(copy, tmp_path):
    once, twice = hermes("reasoning_content"), hermes("reasoning_content", copy)
    assert sum(s.tokens for s in read(twice).segments) - sum(s.tokens for s in read(once).segments) == 5 * 4  # frames
    for message in map(json.loads, compacted(twice, tmp_path, 700).splitlines()):
        assert message.get("reasoning_content") or not message.get(copy)


def test_amps_runs_are_the_results_of_their_calls(tmp_path):
    results = [segment for segment in read(amp()).segments if segment.kind == "result"]
    assert [(s.partner.call_id, s.exit_code, s.failed) for s in results[3:]] == [("t3", 3, False), ("t4", None, True)]
    assert [s.text for s in results[3:]] == [listing(3), "There is no such file."]
    assert "rounded" in compacted(amp(), tmp_path, 400)


@pytest.mark.parametrize("name", ORIGINALS)
def test_an_output_of_an_earlier_reading_still_holds_and_its_ids_name_the_same_text(name, tmp_path):
    source = tmp_path / f"{name}.jsonl"
    source.write_bytes(as_lines(ORIGINALS[name]))
    output = Path(shutil.copy(RELEASED / f"{name}.out.jsonl", tmp_path))
    assert not findings(output, source)
    trace = read_trace(output.read_bytes(), str(output))
    original = find_original(trace, output, [source]).trace
    wanted, text = {
        "queue": ("s7", listing(1)),
        "rows": ("s2", "Task 1"),
        "letta-code": ("s3", listing(1)),
        "hermes": ("s4.3", "Module 1 next."),
    }[name]
    assert text in segments_in(original.records, [wanted])[0].text
    output.write_text(output.read_text().replace("parcel.weight", "parcel.height"))
    assert findings(output, source)
