"""A trace that its format does not understand is refused, and never miscounted in silence."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import AcmError, Compactor, compact
from acmctl.signals.reading import read_trace
from tests.builders import FILES, Say, Work, chat, claude_code, log, save, steps
from tests.trace.formats.harnesses import HARNESSES, saved
from tests.trace.formats.test_more_formats import STORIES

TURNS = [Say("user", log("request", 12)), *steps(4, 20), Say("assistant", log("answer", 12))] * 2
SAMPLES = {name: json.dumps(build(TURNS)).encode() for name, build in FILES.items()}
SAMPLES |= {name: saved(name, TURNS) for name in HARNESSES if name != "langfuse"}
SAMPLES |= {
    name: json.dumps(build()).encode() for name, (_, build) in STORIES.items() if name not in ("capture", "spans")
}
FIELDS = ("content", "text", "output", "parts", "message", "result", "response", "value", "payload", "data", "state")


def size(trace):
    return sum(len(segment.seen()) for segment in trace.segments)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25)
@given(fields=st.sets(st.sampled_from(FIELDS), min_size=1, max_size=2), new=st.sampled_from(["body", "x_said"]))
def test_renamed_content_fields_give_a_refusal_or_the_right_count(name, fields, new):
    data = SAMPLES[name]
    for number, field in enumerate(fields):
        data = data.replace(f'"{field}":'.encode(), f'"{new}{number or ""}":'.encode())
    try:
        trace = read_trace(data, name)
    except AcmError as error:
        assert "`events`" in str(error)
    else:
        assert size(trace) >= 0.95 * size(read_trace(SAMPLES[name], name))


def foreign(count):
    messages = [{"role": "user", "content": [{"type": "text", "text": "Go on."}]}]
    for number in range(count):
        messages.append({"role": "assistant", "content": [{"type": "invoke", "ref": number, "with": log("a", 3)}]})
        messages.append({"role": "user", "content": [{"type": "outcome", "ref": number, "said": log("b", 30)}]})
    return messages


@pytest.mark.parametrize("command", ["compact", "inspect", "checkpoint", "ingest", "check"])
def test_the_refusal_names_the_parts_the_nearest_format_and_the_way_out(acmctl, command):
    Path("logs").mkdir()
    save("logs/t.jsonl", foreign(4))
    done = acmctl(command, "logs" if command == "check" else "logs/t.jsonl")
    assert done.code == 2
    assert all(word in done.out + done.err for word in ("'outcome'", "openai-chat", "`events`", "--format"))


def test_a_named_format_forces_and_its_output_verifies(acmctl):
    save("t.jsonl", foreign(4))
    assert acmctl("compact", "t.jsonl", "--format", "openai-chat", "-b", "900", "-o", "out.jsonl").code == 0
    assert acmctl("verify", "out.jsonl").code == 0


def test_the_api_refuses_too_also_once_a_history_has_grown():
    compactor = Compactor("32k")
    compactor(foreign(0))
    for call in (compact, compactor):
        with pytest.raises(AcmError, match="does not understand"):
            call(foreign(4))
    with pytest.raises(AcmError, match="`events`"):
        compact([{"speaker_id": 1, "utterance": "Hi"}])
    assert compact(foreign(4), format="openai-chat").messages == foreign(4)


def test_a_few_unknown_records_are_carried_along_with_a_warning(acmctl):
    records = claude_code([Say("user", "Go."), Work([("make", "ok")])])
    save("t.jsonl", [*records, {"type": "novelty", "note": log("n", 50)}])
    done = acmctl("compact", "t.jsonl")
    assert (done.code, "module_n_49" in done.out, "note in 'novelty'" in done.err) == (0, True, True)


def test_metadata_and_copies_are_no_sign_of_a_misreading():
    messages = [one | {"metadata": {"why": log("m", 40)}, "shown": one["content"]} for one in chat(TURNS)]
    assert read_trace(json.dumps(messages).encode(), "t").unread_warnings == []


def test_an_applications_dates_and_names_are_none_either():
    stamped = [{"role": "user", "content": "Hi", "sent": "Tue Dec 29 2026 10:00:00 GMT", "by": "Ann Smith of Oslo"}] * 3
    assert compact(stamped).messages == stamped


@pytest.mark.parametrize(
    "records",
    [
        [{"uuid": "1", "parentUuid": None, "type": "user", "words": "Hi"}],
        [{"role": role, "parts": [{"kind": "text", "text": "Hello there"}]} for role in ("user", "agent")],
        [{"type": "assistant", "message": {"blocks": [{"type": "tool_use", "input": log("a", 2)}]}}] * 3,
    ],
    ids=["counts as nothing", "an agent that would pass for the user", "calls hidden in a message"],
)
def test_what_only_looks_like_a_format_is_refused(records):
    with pytest.raises(AcmError, match="`events`"):
        read_trace(json.dumps(records).encode(), "t")


OWN_FIELDS = {
    "sources": [{"title": "The manual", "snippet": log("s", 60)}],
    "translation": log("t", 60),
    "feedback": {"score": 1, "comment": log("f", 60)},
    "full_output": log("o", 60),
}


@pytest.mark.parametrize("field", OWN_FIELDS)
def test_an_applications_own_field_is_no_reason_to_refuse_however_long(field):
    plain = chat([Say("user", "Go."), *steps(4, 2), Say("assistant", "Done.")])
    messages = [one | {field: OWN_FIELDS[field]} for one in plain]
    trace = read_trace(json.dumps(messages).encode(), "t")
    assert size(trace) == size(read_trace(json.dumps(plain).encode(), "t")) and field in trace.unread_warnings[0]
    compactor = Compactor("32k")
    assert [compactor(messages[:end]).messages for end in (1, len(messages))][-1] == messages
    assert compact(messages).tokens == compact(plain).tokens


@pytest.mark.parametrize("field", ["toolCalls", "steps", "actions", "activity"])
def test_calls_beside_a_message_are_no_field_of_an_application(field):
    reply = {"role": "assistant", "content": "Let me look.", field: [{"name": "sh", "output": log("o", 20)}]}
    with pytest.raises(AcmError, match=field):
        compact([{"role": "user", "content": "Go."}, reply] * 3)


@pytest.mark.parametrize("time", ["2026-12-29 10:00:00.123456", "Tue Dec 29 2026 10:00:00 GMT+0100"])
def test_times_in_records_without_text_are_no_words(time):
    events = [{"type": "user", "text": "Go."}, {"type": "heartbeat"}, {"type": "tool_call", "tool": "now"}] * 4
    assert read_trace(json.dumps([event | {"timestamp": time} for event in events]).encode(), "t").unread_warnings == []


def test_a_spoken_reply_and_a_list_of_attachments_are_read():
    spoken = {"role": "assistant", "content": None, "audio": {"id": "a1", "transcript": log("a", 9)}}
    asked = {"role": "user", "content": {"text": log("u", 9), "attachments": [{"type": "file", "name": "a.txt"}]}}
    assert compact([asked, spoken] * 3).messages == [asked, spoken] * 3


@pytest.mark.parametrize("holder", ["data", "values", "channel_values"])
def test_the_messages_in_a_frameworks_saved_state_are_read(holder):
    state = read_trace(json.dumps({"created_at": 1, holder: {"messages": chat(TURNS)}}).encode(), "t")
    assert size(state) == size(read_trace(json.dumps(chat(TURNS)).encode(), "t"))


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "Next.", "toolCalls": [{"id": "c", "name": "ls"}]},
        {"content": [{"tool_call": {"id": "c", "tool_name": "ls"}}]},
        {"content": [{"toolRequest": {"name": "ls"}}]},
        {"content": [{"type": "toolCall", "id": "c", "name": "ls"}]},
    ],
)
def test_results_whose_calls_were_not_understood_are_refused_however_short_those_are(reply):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", **reply}]
    compactor = Compactor("32k")
    compactor(messages)
    messages += [{"role": "tool", "tool_call_id": "c", "content": log("o", 200)}]
    for read in (compact, compactor, lambda given: read_trace(json.dumps(given).encode(), "t")):
        with pytest.raises(AcmError, match=r"does not understand its calls \(tool"):
            read(messages)
