import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart

import acmctl
from acmctl.api.sdk_messages import HistoryConverter, from_json, to_json

LONG = "and then a good many more words " * 20
ASK = {"role": "user", "content": "Mend the till."}


def openai_reply():
    call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return ChatCompletionMessage(role="assistant", content="Reading.", tool_calls=[call], reasoning_content="Hm.")


def anthropic_reply():
    call = ToolUseBlock(type="tool_use", id="c1", name="read", input={"paths": ["a.py"]})
    return {"role": "assistant", "content": [TextBlock(type="text", text="Reading."), call]}


def pydantic_ai_reply():
    return ModelResponse(parts=[TextPart("Reading."), ToolCallPart("read", {"paths": ["a.py"]}, "c1")])


@pytest.mark.parametrize("reply", [openai_reply, anthropic_reply, pydantic_ai_reply])
def test_an_unchanged_object_is_converted_only_once(reply):
    converter, history = HistoryConverter(), [ASK, reply()]
    assert converter.convert_growth(history)[1] is converter.convert_growth([*history, ASK])[1]


@pytest.mark.parametrize(
    ("reply", "edit"),
    [
        (openai_reply, lambda message: setattr(message.tool_calls[0].function, "arguments", LONG)),
        (openai_reply, lambda message: setattr(message, "reasoning_content", LONG)),
        (anthropic_reply, lambda message: message["content"][1].input["paths"].append(LONG)),
        (anthropic_reply, lambda message: message["content"].pop(0)),
        (pydantic_ai_reply, lambda message: message.parts[1].args["paths"].append(LONG)),
        (pydantic_ai_reply, lambda message: setattr(message.parts[0], "content", LONG)),
    ],
)
def test_an_object_that_was_edited_in_place_is_converted_again(reply, edit):
    converter, history = HistoryConverter(), [ASK, reply()]
    before = converter.convert_growth(history)[1]
    edit(history[1])
    assert before != converter.convert_growth(history)[1] == to_json(history[1], 1)


def test_an_edit_inside_a_value_of_another_type_is_noticed():
    files = {"a.py"}
    history = [
        ModelRequest(parts=[UserPromptPart("Mend the till.")]),
        pydantic_ai_reply(),
        ModelRequest(parts=[ToolReturnPart("read", files, "c1")]),
    ]
    compactor = acmctl.Compactor()
    before = compactor(history).tokens
    files.add(LONG)
    assert before < compactor(history).tokens == acmctl.compact(history).tokens


def test_a_rewound_history_of_objects_gives_what_a_new_compactor_would():
    history = [ASK, openai_reply(), {"role": "tool", "tool_call_id": "c1", "content": LONG}]
    compactor = acmctl.Compactor()
    compactor(history)
    assert compactor(history[:1]) == acmctl.Compactor()(history[:1])


def test_editing_a_cut_message_does_not_reach_the_next_request():
    converter, history = HistoryConverter(), [ASK, anthropic_reply()]
    before = converter.convert_growth(history)[1]
    sent = from_json(history[1], before, {**before, "content": before["content"][1:]})
    sent["content"][0]["cache_control"] = {"type": "ephemeral"}
    assert converter.convert_growth(history)[1] == to_json(history[1], 1)
