import pickle
from copy import deepcopy

import pytest

from acmctl import AcmError, AlreadyCompactedError, BudgetError, Compactor, compact
from tests.builders import LISTS, Say, anthropic, chat, log, pieces, steps, tokens_of

TURNS = [Say("user", "Build it."), *steps(8)]


@pytest.fixture(params=["compact", "Compactor"])
def call(request):
    if request.param == "compact":
        return compact
    return lambda messages, budget, **options: Compactor(budget, **options)(messages)


@pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)
def test_the_result_is_bare_and_the_input_untouched(call, spell):
    messages = spell(TURNS)
    result = call(messages, "2k")
    assert messages == spell(TURNS)
    assert not any("_acm" in message for message in result.messages)
    assert len(result.lineage) == len(pieces(messages))
    assert tokens_of(result.messages) <= result.tokens == sum(row["tokens_after"] for row in result.lineage) <= 2000


def test_a_history_that_fits_comes_back_as_it_is(call):
    messages = chat(TURNS)
    assert [id(message) for message in call(messages, "1m").messages] == [id(message) for message in messages]
    assert call([], "1k").messages == []


@pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)
def test_system_and_tools_count_against_the_budget(call, spell):
    system, tools = log("rule", 40), [{"name": "bash", "description": log("usage", 40)}]
    result = call(spell(TURNS), 2000, system=system, tools=tools)
    assert tokens_of([result.messages, system, tools[0]["description"]]) <= result.tokens <= 2000
    with pytest.raises(BudgetError, match="smallest budget") as refusal:
        call(spell(TURNS), 500, system=system, tools=tools)
    assert call(spell(TURNS), refusal.value.needed, system=system, tools=tools).tokens <= refusal.value.needed


def test_its_own_output_is_refused_unless_taken_as_original(call):
    output = call(chat(TURNS), 2000).messages
    with pytest.raises(AlreadyCompactedError, match="as_original"):
        call(output, 1000)
    assert call(output, 1000, as_original=True).tokens <= 1000


def test_a_quoted_marker_is_ordinary_text(call):
    quoted = next(text for _, _, text in pieces(call(chat(TURNS), 2000).messages) if " #" in text)
    assert call(chat([Say("user", f"What does this mean?\n{quoted}"), *steps(8)]), 2000).tokens <= 2000


@pytest.mark.parametrize("messages", ["hello", None, {"role": "user"}, ["hello"]], ids=str)
def test_what_is_no_list_of_messages_is_refused(call, messages):
    with pytest.raises(AcmError, match="expected a"):
        call(messages, 1000)


def test_sdk_objects_are_read_as_their_json(call):
    class Block:
        def __init__(self, fields):
            self.fields = fields

        def model_dump(self, **_):
            return deepcopy(self.fields)

    messages = [{**message, "content": list(map(Block, message["content"]))} for message in anthropic(TURNS)]
    assert call(messages, 2000).lineage == call(anthropic(TURNS), 2000).lineage


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "codex"}, "none is in the format codex"),
        ({"tools": {"name": "bash", "description": log("usage", 400)}}, "tools: expected a list"),
        ({"system": {"type": "text", "text": log("rule", 400)}}, "system: expected a list"),
        ({"tools": [log]}, "tools: expected JSON schemas"),
    ],
    ids=["format", "one tool", "one block", "function"],
)
def test_what_would_escape_the_count_is_refused(call, options, cause):
    with pytest.raises(AcmError, match=cause):
        call(chat(TURNS), 2000, **options)


def test_a_result_can_leave_a_worker_process(call):
    result = call(chat(TURNS), 2000)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy.lineage) == (result, result.lineage)


def test_an_object_that_is_put_into_an_old_message_is_read_as_its_json():
    class Block:
        def model_dump(self, **options):
            return {"type": "text", "text": log("note", 20)}

    messages, compactor = anthropic(TURNS), Compactor("2k")
    before = compactor(messages)
    messages[0]["content"].append(Block())
    assert before != compactor(messages) == Compactor("2k")(messages)


def test_a_new_message_that_is_refused_is_named_by_its_place_in_the_history():
    messages, compactor = chat(TURNS), Compactor("2k")
    compactor(messages)
    with pytest.raises(AcmError, match=rf"messages\[{len(messages)}\]"):
        compactor([*messages, "hello"])
