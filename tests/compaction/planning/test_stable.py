"""Stable mode: the output grows at its end, and depends on the history alone."""

from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import Compactor
from acmctl.trace import request as requests
from tests.builders import LISTS, MARKER, Say, anthropic, chat, conversations, log, pieces, save, steps, tokens_of
from tests.compaction.test_promises import EXAMPLES, budgets, lists

some = settings(max_examples=EXAMPLES)
spellings = st.sampled_from(list(LISTS.values()))


def answer(result):
    return deepcopy((result.messages, result.tokens, result.lineage))


@some
@given(spellings, conversations(), budgets)
def test_the_output_grows_at_its_end_until_it_crosses_the_budget(spell, turns, budget):
    name = next(name for name in LISTS if LISTS[name] is spell)
    compactor, before, size = Compactor(budget, format=name), [], 0
    for end in range(1, len(turns) + 1):
        result = compactor(spell(turns[:end]))
        added = sum(row["tokens_before"] for row in result.lineage if row["line"] > len(spell(turns[: end - 1])))
        assert tokens_of(result.messages) <= result.tokens <= budget
        cut_call = any(MARKER.search(text) for kind, _, text in pieces(before) if kind == "call")
        full = size + added > 0.9 * budget - 100  # the points of compaction go by an estimate of the last plan's size
        assert full or cut_call or result.messages[: len(before)] == before
        before, size = result.messages, result.tokens


@some
@given(lists, budgets, st.data())
def test_growth_edits_and_rewinds_give_what_a_new_compactor_would(messages, budget, data):
    system = data.draw(st.sampled_from([None, "Be brief."]))
    compactor = Compactor(budget, system=system)
    for end in [1, *data.draw(st.lists(st.integers(1, len(messages)), max_size=4)), len(messages)]:
        if data.draw(st.integers(0, 3)) == 3:
            messages[0]["content"] = f"Edited in place before message {end}."
        assert answer(compactor(messages[:end])) == answer(Compactor(budget, system=system)(messages[:end]))


@some
@given(conversations(), budgets)
def test_cache_marks_may_move(turns, budget):
    compactor = Compactor(budget)
    for end in range(1, len(turns) + 1):
        messages = anthropic(turns[:end])
        for message in messages[-3::2]:
            message["content"][-1]["cache_control"] = {"type": "ephemeral"}
        assert answer(compactor(messages)) == answer(Compactor(budget)(messages))


@some
@given(lists, budgets)
def test_later_calls_change_neither_the_input_nor_an_earlier_result(messages, budget):
    compactor, untouched = Compactor(budget), deepcopy(messages)
    ends = range(1, len(messages) + 1, 4)
    results = [compactor(messages[:end]) for end in ends]
    assert messages == untouched
    assert [answer(result) for result in results] == [answer(Compactor(budget)(messages[:end])) for end in ends]


def test_most_requests_keep_the_cache():
    turns, compactor = [Say("user", "Build it."), *steps(40, 15)], Compactor(4000)
    outputs = [compactor(chat(turns[:end])).messages for end in range(1, 42)]
    misses = sum(outputs[n + 1][: len(outputs[n])] != outputs[n] for n in range(40))
    assert 1 <= misses <= 10


def test_the_command_line_agrees_with_the_library(acmctl):
    messages = chat([Say("user", "Build it."), *steps(20)])
    done = acmctl("compact", save("in.jsonl", messages), "-b", 4000, "--stable", "--bare")
    assert done.rows == Compactor(4000)(messages).messages


def test_copies_and_observations_are_read_alike_whenever_they_arrive():
    messages, compactor = [{"role": "user", "content": "Build it."}], Compactor(2000)
    for n in range(16):
        output = {"role": "user", "message_type": "observation", "content": log(f"p{n}", 20)}
        messages += [{"role": "assistant", "content": f"make p{n}", "extra": {"seen": log("p0", 20)}}, output]
        assert answer(compactor(messages)) == answer(Compactor(2000)(messages))


def test_the_format_is_detected_again_only_for_a_new_form_of_message(monkeypatch):
    detections, detect = [], requests._choose_format
    monkeypatch.setattr(requests, "_choose_format", lambda *arguments: detections.append(1) or detect(*arguments))
    talk = [{"role": role, "content": f"{role} {n}"} for n in range(5) for role in ("user", "assistant")]
    compactor = Compactor("2k")
    for end in range(2, len(talk) + 1):
        compactor(talk[:end])
    assert len(detections) == 1
    history = [*talk, {"role": "user", "content": "Run it."}, *anthropic(steps(9))]
    assert compactor(history).lineage == Compactor("2k")(history).lineage
