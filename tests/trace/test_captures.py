"""Proxy captures and exports of spans, read as conversations."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acmctl.base.errors import AcmError
from acmctl.signals.reading import READERS, read_trace
from acmctl.trace.jsontext import edited, strings

ASK = {"role": "user", "content": "Move the billing job to the new queue."}
TOOLS = [{"name": "bash", "input_schema": {"type": "object"}}]
GIST = "The billing job now runs on the new queue, but its retry test still fails."
SUMMARY = f"This session is being continued from a previous conversation.\n{GIST}"


def text(words):
    return {"type": "text", "text": words}


def call(n):
    block = {"type": "tool_use", "id": f"toolu_{n:012}", "name": "bash", "input": {"command": f"make {n}"}}
    return {"role": "assistant", "content": [block]}


def result(n, *more, output=None, **fields):
    block = {"type": "tool_result", "tool_use_id": f"toolu_{n:012}", "content": output or f"built {n}", **fields}
    return {"role": "user", "content": [block, *more]}


def said(words, role="assistant"):
    return {"role": role, "content": [text(words)]}


def packet(messages, reply=None, **body):
    return {"request": {"body": {"tools": TOOLS, "messages": messages, **body}}, "response": {"body": reply}}


def episodes(trace):
    return [[record.value for record in episode.records] for episode in trace.episodes]


def read(value, indent=None):
    trace = read_trace(json.dumps(value, indent=indent).encode(), "capture.json")
    return episodes(trace)[-1], trace


START = [packet([ASK], call(1)), packet([ASK, call(1), result(1)], call(2))]
WHOLE = [ASK, call(1), result(1), call(2), result(2), said("Done.")]


def test_the_last_response_is_read_and_what_is_left_out_is_counted():
    other = [said("Search the docs.", "user"), call(8), result(8)]
    packets = [
        packet([said("Write a title.", "user")], said("Billing"), tools=[]),
        *START,
        packet(other[:1], call(8)),
        packet(other, said("Found.")),
        packet(WHOLE[:-1], WHOLE[-1]),
        {"path": "/v1/messages/count_tokens?beta=true", **packet([*WHOLE, said("How long is this?", "user")])},
    ]
    messages, trace = read({"packets": packets})
    assert episodes(trace) == [[*other, said("Found.")], messages] and messages == WHOLE
    assert trace.warnings == [
        "capture.json: is a capture of 7 requests. 2 conversations of 10 messages in all are read from 5 of those, "
        "and written as one request body each. Left out: 2 side requests"
    ]


@pytest.mark.parametrize(
    ("later", "restored"),
    [
        ([said("So far: the first part is built.", "user"), call(2), result(2)], 3),
        ([call(2), result(2)], 3),
        ([ASK, call(1), result(1, output="[cleared]"), call(2), result(2)], 1),
    ],
    ids=["a summary and a tail", "a sliding window", "a cleared result"],
)
def test_what_the_client_took_out_is_read_from_earlier_requests(later, restored):
    messages, trace = read([*START, packet(later, said("Done."))])
    assert messages == WHOLE
    assert f"It includes {restored} message" in trace.warnings[0]


def test_a_summary_of_everything_gives_way_to_the_history_and_keeps_what_was_typed_after_it():
    asks = packet([*WHOLE[:-2], result(2, text("Summarise the conversation."))], said(GIST))
    resumed = {"role": "user", "content": [text(SUMMARY), text("Now the docs.")]}
    messages, _ = read([*START, asks, packet([resumed], call(3)), packet([resumed, call(3), result(3)])])
    assert messages == [*WHOLE[:-1], said("Now the docs.", "user"), call(3), result(3)]


def test_a_summary_with_nothing_behind_it_stays():
    _, trace = read([packet([said(SUMMARY, "user")], said("Done."))])
    assert [segment.source for segment in trace.segments if segment.kind == "summary"] == ["summary"]


def test_after_a_rewind_the_newest_branch_is_read():
    messages, _ = read([*START, packet(WHOLE[:-1], WHOLE[-1]), packet(WHOLE[:3], said("Enough."))])
    assert messages == [*WHOLE[:3], said("Enough.")]


def chat(name, turns, system=lambda n: "Be brief."):
    """Its requests, and its whole history. It opens as every other does."""
    history, packets = [], []
    for n in range(turns):
        history.append(said(f"{name} asks {n}" if n else "Hi.", "user"))
        reply = said(f"{name} is told {n}" if n else "How can I help?")
        packets.append(packet([said(system(n), "system"), *history], reply))
        history.append(reply)
    return packets, history


def test_a_later_chat_with_the_same_greeting_is_another_conversation():
    (long, history), (short, other) = chat("Ann", 8), chat("Bo", 2)
    for packets in ([*long, *short], [*long[:4], short[0], *long[4:], short[1]]):
        assert [messages[1:] for messages in episodes(read(packets)[1])] == [history, other]
        first_release = READERS[1].read_trace(json.dumps(packets).encode(), "c")
        assert [messages[1:] for messages in episodes(first_release)] == [history]


def test_a_clock_in_the_system_text_parts_no_conversation():
    packets, history = chat("Ann", 5, "It is 10:0{}.".format)
    messages, trace = read(packets)
    assert messages == [said("It is 10:04.", "system"), *history] and "Left out" not in trace.warnings[0]


def test_every_conversation_is_compacted_and_searched(acmctl):
    Path("c.json").write_text(json.dumps([*chat("Ann", 3)[0], *chat("Bo", 2)[0]]))
    assert acmctl("compact", "c.json", "-o", "out.json").code == acmctl("verify", "out.json").code == 0
    assert "Bo asks 1" in Path("out.json").read_text()
    assert "Bo asks 1" in acmctl("show", "c.json", "--grep", "Bo asks").out


def test_lone_questions_are_conversations_and_a_title_or_a_classifier_is_not():
    chats = [[said(f"When does the {day} train leave?", "user"), said("At six.")] for day in ("Monday", "Friday")]
    packets = [packet(one[:1], one[1], tools=[], system="Be brief.") for one in chats]
    title = said("Write a title for: When does the Friday train leave?", "user")
    examples = [said("Thanks!", "user"), said("glad"), said("Late again.", "user")]
    side = [packet([title], said("Trains"), tools=[]), packet(examples, said("cross"), tools=[], system="Classify.")]
    assert episodes(read([*packets, side[0]])[1]) == chats
    assert episodes(read([*START, packet(WHOLE[:-1], WHOLE[-1]), *side])[1]) == [WHOLE]


def test_a_subagents_task_is_not_read_as_the_users_words():
    task = said("Find the retry test. Never edit a file.", "user")
    starts = edited(call(1), {("content", 0, "input"): {"prompt": task["content"][0]["text"]}})
    packets = [packet([ASK], starts), packet([task, call(8), result(8)]), packet([ASK, starts, result(1)])]
    assert episodes(read(packets)[1]) == [[ASK, starts, result(1)]]


def test_spans_take_their_own_format_in_a_batch_and_no_other(acmctl):
    prompt = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hi."}
    Path("s.json").write_text(json.dumps([{"name": "chat", "attributes": prompt}]))
    for _ in range(2):  # the second run meets the first one's output, which has no mark of acmctl
        assert acmctl("compact", "s.json", "--format", "otel", "--bare", "-o", "out/").code == 0
    assert "holds OpenTelemetry spans" in acmctl("inspect", "s.json", "--format", "anthropic").err


def test_only_the_last_requests_cache_marks_stay():
    history, packets = [ASK], []
    for n in range(7):
        packets.append(packet([*history, call(n), result(n, cache_control={"type": "ephemeral"})]))
        history += [call(n), result(n)]
    assert read(packets)[0] == packets[-1]["request"]["body"]["messages"]


def test_a_call_id_that_comes_up_again_joins_nothing():
    step = [{"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "ls", "arguments": "{}"}}]}]
    step.append({"role": "tool", "tool_call_id": "call_0", "content": "a.py"})
    history = [ASK, *step * 3]
    assert read([packet([said("List it.", "user"), *step]), packet(history[:3]), packet(history)])[0] == history


def responses(items, output, name, **body):
    return {"request": {"body": {"input": items, **body}}, "response": {"body": {"id": name, "output": output}}}


ITEM = {"type": "function_call", "call_id": "call_000000000001", "name": "bash", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "call_000000000001", "output": "built"}
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}


def test_requests_that_name_an_earlier_response_are_chained():
    packets = [responses(ASK["content"], [ITEM], "r1"), responses([OUTPUT], [DONE], "r2", previous_response_id="r1")]
    messages, trace = read(packets)
    assert (messages, trace.episodes[0].remote) == ([ASK, ITEM, OUTPUT, DONE], False)
    assert "summarised" not in trace.warnings[0]


def test_a_chain_that_starts_before_the_capture_is_left_on_the_server():
    first = responses([ASK], [ITEM], "r1", previous_response_id="r0")
    _, trace = read([first, responses([OUTPUT], [DONE], "r2", previous_response_id="r1")])
    assert (trace.values[0]["previous_response_id"], trace.episodes[0].remote) == ("r0", True)


def test_a_compaction_item_gives_way_to_the_items_behind_it():
    sealed = {"type": "compaction", "encrypted_content": "gAAAA"}
    asks = responses([ASK, ITEM, OUTPUT, {"type": "compaction_trigger"}], [sealed], "r1")
    assert read([asks, responses([ASK, sealed], [DONE], "r2")])[0] == [ASK, ITEM, OUTPUT, DONE]


def test_a_message_has_the_line_of_the_exchange_that_first_holds_it():
    lines = "\n".join(map(json.dumps, [*START, packet(WHOLE[:-1], WHOLE[-1])]))
    assert [record.line for record in read_trace(lines.encode(), "c").episodes[0].records] == [1, 1, 2, 2, 3, 3]


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": typed(item)} for key, item in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def span(start, attributes):
    pairs = typed(attributes)["kvlistValue"]["values"]
    return {"traceId": "t", "spanId": str(start), "name": "chat", "startTimeUnixNano": str(start), "attributes": pairs}


def collected(*spans):
    lines = [{"resourceMetrics": []}, *({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]} for one in spans)]
    return "\n".join(map(json.dumps, lines))


def genai(spell=lambda value: value):
    picture = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"}
    user = {"role": "user", "parts": [{"type": "text", "content": "What is it?"}, picture]}
    asks = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": f"c{n}", "name": "zoom", "arguments": {"by": n}}]}
        for n in (1, 2)
    ]
    asks[0]["parts"].insert(0, {"type": "reasoning", "content": "Too small."})
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "blurred"}]}
    common = {
        "gen_ai.system_instructions": spell([{"type": "text", "content": "Be brief."}]),
        "gen_ai.tool.definitions": spell([{"type": "function", "name": "zoom", "parameters": {"type": "object"}}]),
    }
    chats = [([user], asks[:1]), ([user, asks[0], answer], asks[1:])]
    first, second = (
        span(start, common | {"gen_ai.input.messages": spell(sent), "gen_ai.output.messages": spell(reply)})
        for start, (sent, reply) in enumerate(chats, 9)
    )
    return second, first, span(11, {"gen_ai.tool.call.id": "c2", "gen_ai.tool.call.result": "a heron"})


@pytest.mark.parametrize("spell", [lambda value: value, json.dumps], ids=["structured", "JSON in strings"])
def test_a_collectors_file_of_genai_spans_is_read_whole(spell):
    trace = read_trace(collected(*genai(spell)).encode(), "spans.jsonl", "otel")
    schema = '[{"type":"function","function":{"name":"zoom","parameters":{"type":"object"}}}]'
    assert [(segment.kind, segment.seen(), segment.record.line) for segment in trace.segments] == [
        ("schemas", schema, 2),
        ("system", "Be brief.", 3),
        ("user", "What is it?", 3),
        ("image", "", 3),
        ("reasoning", "Too small.", 3),
        ("call", '{"by":1}', 3),
        ("result", "blurred", 2),
        ("call", '{"by":2}', 2),
        ("result", "a heron", 2),
    ]


def test_an_openinference_call_without_an_id_takes_that_of_its_result():
    keys = {
        "0.message.role": "user",
        "0.message.contents.0.message_content.text": "List it.",
        "1.message.role": "assistant",
        "1.message.tool_calls.0.tool_call.function.name": "ls",
        "2.message.role": "tool",
        "2.message.content": "a.py",
        "2.message.tool_call_id": "c1",
    }
    attributes = {f"llm.input_messages.{key}": value for key, value in keys.items()}
    attributes |= {"llm.tools.0.tool.name": "ls", "llm.tools.0.tool.json_schema": '{"type": "object"}'}
    _, trace = read([{"name": "llm", "attributes": attributes}])
    assert trace.segments[-1].partner.tool == "ls"
    assert trace.values[0]["tools"][0]["function"] == {"name": "ls", "parameters": {"type": "object"}}


def test_spans_without_messages_and_messages_without_spans_are_explained(acmctl):
    done = acmctl("inspect", stdin=collected(span(1, {"gen_ai.request.model": "gpt-4o"})))
    assert done.code == 2 and "attributes. Turn on the capture of message content" in done.err
    done = acmctl("inspect", "--format", "otel", stdin=json.dumps([ASK]))
    assert done.code == 2 and "holds no OpenTelemetry spans" in done.err


def test_restored_history_verifies_and_can_be_read_back(acmctl):
    log = "".join(f"compiling unit number {n}\n" for n in range(300))
    first = packet([ASK, call(1), result(1, output=log)], call(2))
    Path("in.json").write_text(json.dumps([first, packet([said(SUMMARY, "user"), call(2), result(2)])]))
    assert acmctl("compact", "in.json", "-b", "300", "-o", "out.json").code == 0
    assert acmctl("verify", "out.json").code == 0
    assert acmctl("show", "out.json", "s3").out == log


@given(st.data())
def test_a_damaged_capture_is_read_or_refused(data):
    value = data.draw(st.sampled_from([[*START, packet([said(SUMMARY, "user")], said(GIST))], list(genai())]))
    paths = sorted({path[:end] for path, _ in strings(value) for end in range(1, len(path) + 1)}, key=str)
    junk = st.sampled_from([None, 7, "", "x", [], {}, [None], [[]], {"type": []}, {"role": {}}])
    damaged = edited(value, data.draw(st.dictionaries(st.sampled_from(paths), junk, min_size=1, max_size=4)))
    try:
        assert read(damaged)[1].episodes
    except AcmError as error:
        assert str(error).startswith("capture.json")
