"""What the model reads in six formats, and what their harnesses need of an output."""

import json
from pathlib import Path

import pytest
from langchain_core.load import dumpd, load
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_from_dict, messages_to_dict

from acmctl.base.tokens import tokenizer_for
from acmctl.signals.outcomes import outcome
from acmctl.signals.reading import read_trace
from acmctl.trace.faults import find_faults
from tests.trace.formats.test_more_formats import ASK, LOG, STEPS, atif, copilot_cli, gemini, gemini_cli, openhands

SUMMARY = "This session is being continued from a previous conversation. The refund test fails."
BUDGETS = ["200", "500", "1500", "4000"]


def read(value):
    trace = read_trace(json.dumps(value).encode(), "in.json")
    trace.count(tokenizer_for("o200k_base", None))
    return trace


def of_kind(value, kind):
    return [segment for segment in read(value).segments if segment.kind == kind]


@pytest.fixture
def compacted(acmctl):
    def run(value, budget, *options):
        Path("in.json").write_text(json.dumps(value))
        assert (done := acmctl("compact", "in.json", "-b", budget, "-o", "out.json", *options)).code == 0, done.err
        assert (verified := acmctl("verify", "out.json")).code == 0, verified.out
        return json.loads(Path("out.json").read_text())

    return run


def with_summary(format, at):
    if format == "atif":
        value = atif()
        value["steps"].insert(at, {"source": "system", "message": SUMMARY})
    elif format == "openhands":
        value = openhands()
        value.insert(at, {"id": 99, "source": "agent", "action": "condensation", "args": {"summary": SUMMARY}})
    else:
        value = copilot_cli()
        value.insert(at, {"type": "session.compaction_complete", "data": {"summaryContent": SUMMARY}})
    return value


@pytest.mark.parametrize("format", ["atif", "openhands", "copilot-cli"])
def test_a_summary_goes_only_if_the_history_behind_it_is_there(compacted, format):
    assert SUMMARY not in json.dumps(compacted(with_summary(format, 5), "1m"))
    assert [segment.source for segment in of_kind(with_summary(format, 0), "summary")] == ["summary"]


def test_atif_notes_of_the_harness_are_no_system_text_and_its_errors_are_failures():
    value = atif()
    value["steps"][:0] = [{"source": "system", "message": text} for text in ("Be brief.", "[Request interrupted]")]
    value["steps"][-1]["observation"]["results"][0]["content"] = "[ERROR] File has not been read yet."
    segments = read(value).segments
    assert [segment.kind for segment in segments[:3]] == ["system", "harness", "user"]
    assert outcome(segments[-1]).failed


@pytest.mark.parametrize("budget", BUDGETS)
def test_atif_steps_keep_the_fields_that_the_format_requires(compacted, budget):
    value = atif()
    for step in value["steps"][1:]:
        step["metrics"] = {"completion_token_ids": [1, 2, 3], "prompt_tokens": 9}
        step["observation"]["results"][0]["source_call_id"] = None
    steps = compacted(value, budget)["steps"]
    assert all("message" in step and "results" in step.get("observation", {"results": []}) for step in steps)
    assert not any("completion_token_ids" in str(step) for step in steps if "lines cut" in str(step))


def test_atif_loses_its_preview_of_a_request_that_was_cut(compacted):
    value = atif()
    value["steps"][0]["message"], value["first_message"] = LOG, f"{LOG[:25]}..."
    assert "first_message" not in compacted(value, "300")


def test_copilot_counts_its_system_text_once_and_tells_the_users_words_from_its_own(compacted):
    system, events = {"type": "system.message", "data": {"content": "Be brief."}}, copilot_cli()
    events[1]["data"]["transformedContent"] = f"<current_datetime>2026-01-01</current_datetime>\n\n{ASK}"
    skill = {"type": "user.message", "data": {"content": "How to write a PDF.", "source": "skill-pdf"}}
    events = [events[0], system, *events[1:], system, skill]
    (user,) = of_kind(events, "user")
    assert user.text == ASK and user.tokens > len(events[2]["data"]["transformedContent"]) // 2
    assert (len(of_kind(events, "system")), len(of_kind(events, "harness"))) == (1, 1)
    assert json.dumps(compacted(events, "500")).count("Be brief.") == 1


@pytest.mark.parametrize("reminder", ["", LOG], ids=["a date", "a long reminder"])
def test_a_cut_copilot_prompt_is_cut_in_both_its_forms(compacted, reminder):
    events, typed = copilot_cli()[:2], LOG.replace("suite", "prompt")
    events[1]["data"] = {"content": typed, "transformedContent": f"<current_datetime/>\n{typed}{reminder}"}
    assert "number 75 of the prompt" not in json.dumps(compacted(events, "300"))


@pytest.mark.parametrize("budget", BUDGETS)
def test_copilot_turns_keep_both_ends_or_neither(compacted, budget):
    events = []
    for event in copilot_cli():
        events += [{"type": "assistant.turn_start", "data": {}}] * (event["type"] == "assistant.message")
        events += [event, *[{"type": "assistant.turn_end", "data": {}}] * event["type"].startswith("tool.")]
    bounds = [event["type"][15:] for event in compacted(events, budget) if "turn_" in event["type"]]
    assert bounds and bounds == ["start", "end"] * (len(bounds) // 2)


@pytest.mark.parametrize("options", [(), ("--stable",)], ids=["plain", "stable"])
@pytest.mark.parametrize("budget", BUDGETS)
def test_gemini_turns_alternate_and_signed_parts_are_untouched(compacted, budget, options):
    value = gemini()
    for number, (asks, answers) in enumerate(zip(value["contents"][1::2], value["contents"][2::2], strict=True)):
        asks["parts"][0]["functionCall"]["args"]["note"] = LOG[:900] if number % 3 == 2 else ""
        asks["parts"] += [{"text": "And one more."}, {"functionCall": {"name": "pwd", "args": {}}}]
        answers["parts"].append({"functionResponse": {"id": f"own{number}", "name": "pwd", "response": {"out": "/"}}})
    signed = [turn["parts"][0] for turn in value["contents"][1::2]]
    turns = compacted(value, budget, *options)["contents"]
    assert [turn["role"] for turn in turns] == ["user", *["model", "user"] * (len(turns) // 2)]
    for asks, answers in zip(turns[1::2], turns[2::2], strict=True):
        assert asks["parts"][0] in signed
        assert [part["functionResponse"]["name"] for part in answers["parts"]] == ["shell", "pwd"]


def test_gemini_counts_signatures_media_and_the_sdks_config():
    contents = gemini()["contents"][:3]
    contents[1]["parts"][0]["thoughtSignature"] = "c2ln" * 1000
    answer = contents[2]["parts"][0]["functionResponse"]
    answer |= {"response": {"exit_code": 2}, "parts": [{"inlineData": {"data": "AAAA"}}]}
    config = {"system_instruction": "Be brief.", "tools": [{"function_declarations": [{"name": "shell"}]}]}
    segments = read({"contents": contents, "config": config}).segments
    assert [segment.kind for segment in segments] == ["schemas", "system", "user", "call", "result"]
    assert min(segment.tokens for segment in segments[-2:]) > 1000 and outcome(segments[-1]).exit_code == 2


def test_a_gemini_call_without_its_response_is_a_fault():
    value = gemini()
    del value["contents"][2]
    trace = read(value)
    assert len(find_faults(trace.episodes[0], trace.format)) == 2


def test_gemini_cli_never_cuts_an_image(compacted):
    value, image = gemini_cli(), {"inlineData": {"mimeType": "image/png", "data": "iVBORw0K" * 9000}}
    value["messages"][-1]["toolCalls"][0]["result"].append(image)
    assert image in compacted(value, "3000")["messages"][-1]["toolCalls"][0]["result"]


def test_gemini_cli_reads_the_newest_version_of_a_message():
    user, reply = gemini_cli()["messages"][:2]
    early = {"id": "m2", "type": "gemini", "content": "Next."}
    assert len(of_kind([{"projectHash": "abc"}, user, early, early | reply], "reply")) == 1


def test_openhands_counts_what_it_recalls_and_the_users_images():
    events = openhands()[:1]
    events[0]["args"]["image_urls"] = ["data:image/png;base64,AAAA"]
    extras = {"repo_instructions": "Use pnpm.", "microagent_knowledge": [{"name": "git", "content": "Sign commits."}]}
    events.append({"id": 1, "source": "environment", "observation": "recall", "content": "Added", "extras": extras})
    user, memory = read(events).segments
    assert user.tokens > 1000 and (memory.kind, memory.text) == ("memory", "Use pnpm.\nSign commits.")


def test_a_cut_openhands_observation_keeps_what_loading_it_takes(compacted):
    events = openhands()
    for action, observation in zip(events[1::2], events[2::2], strict=True):
        response = {"id": f"r{action['id']}", "choices": [{"message": {"content": "Next."}}]}
        action["tool_call_metadata"] = observation["tool_call_metadata"] = {"model_response": response}
        observation["extras"]["command"] = action["args"]["command"]
    cut = [event for event in compacted(events, "500") if "[acm " in event.get("content", "")]
    assert cut and all(list(e["extras"]) == ["command"] and e["tool_call_metadata"]["model_response"] for e in cut)


@pytest.mark.filterwarnings("ignore")  # `load` is in beta
@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(("write", "reload"), [(dumpd, load), (messages_to_dict, messages_from_dict)])
def test_langchain_loads_an_output(compacted, write, reload, budget):
    messages = [HumanMessage(ASK)]
    for name, command, output in STEPS:
        calls = [{"id": name, "name": "bash", "args": {"command": command}}]
        messages.append(AIMessage(f"Let me think about {name}.\n" * 30, tool_calls=calls))
        messages.append(ToolMessage(output, tool_call_id=name))
    loaded = reload(compacted(write(messages), budget))
    assert {type(message) for message in loaded} == {HumanMessage, AIMessage, ToolMessage}
    asked = [call["id"] for message in loaded if message.type == "ai" for call in message.tool_calls]
    assert asked == [message.tool_call_id for message in loaded if message.type == "tool"]


def test_langchain_reads_summaries_reasoning_and_calls_that_did_not_parse():
    broken = [{"id": "c1", "name": "bash", "args": '{"command": ', "error": None}]
    messages = [
        HumanMessage("So far: nothing.", additional_kwargs={"lc_source": "summarization"}),
        AIMessage("", additional_kwargs={"reasoning_content": "Try the tests."}, invalid_tool_calls=broken),
        ToolMessage("Not JSON.", tool_call_id="c1", status="error"),
    ]
    segments = read(dumpd(messages)).segments
    assert [segment.kind for segment in segments] == ["summary", "reasoning", "call", "result"]
    assert segments[-1].partner is segments[-2]
