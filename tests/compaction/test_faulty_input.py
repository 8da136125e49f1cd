"""Traces with faults of their own, which a compaction must not add to."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from acmctl import Compactor, compact
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.planning.settings import Settings
from acmctl.policy import load_policy
from acmctl.signals.reading import read_trace
from acmctl.trace.formats.gemini import Gemini
from tests.builders import MARKER, Say, chat, load, log, save, steps


def turns(story, ids=False):
    """Gemini's turns, a word each: `u`ser's or `m`odel's text, `c`alls, `r`esponses, an `i`mage or an `e`mpty reply."""
    for n, word in enumerate(story.split()):
        named = {"name": "sh"} | ({"id": f"c{n % 3}"} if ids else {})
        parts = {
            "u": [{"text": log(f"asked{n}", 2)}],
            "m": [{"text": log(f"said{n}", 2)}],
            "c": [{"functionCall": named | {"args": {"command": f"make {n}"}}}],
            "r": [{"functionResponse": named | {"response": {"output": log(f"part{n}", 12)}}}],
            "i": [{"inlineData": {"data": "AAAA"}}],
            "e": [],
        }
        yield {"role": "user" if word[0] in "uri" else "model", "parts": [p for letter in word for p in parts[letter]]}


def gemini_faults(contents):
    """How many turns have responses that do not match the calls before, and how many have calls after the model's."""
    calls, responses = ([json.dumps(turn).count(key) for turn in contents] for key in ("nCall", "nResponse"))
    later = range(1, len(contents))
    return (
        sum(calls[n - 1] != responses[n] for n in later),
        sum(calls[n] > 0 and contents[n - 1]["role"] == "model" for n in later),
    )


moves = st.sampled_from(["u", "m", "c r", "cc rr", "mc r", "c ru", "c", "r", "e", "i", "cc r"])


@given(st.lists(moves, min_size=2, max_size=7).map(" ".join), st.booleans(), st.integers(150, 600))
@example("cc r c r", False, 300)
@example("c r c r e r c r", True, 300)
@example("m m i c r c r", False, 300)
def test_gemini_turns_in_any_order_gain_no_fault(story, ids, budget):
    contents = list(turns(f"u {story}", ids))
    kept = compact(contents, budget, format="gemini").messages
    assert all(after <= before for after, before in zip(gemini_faults(kept), gemini_faults(contents), strict=True))


def test_a_gemini_response_answers_the_calls_just_before_it():
    trace = read_trace(json.dumps(list(turns("u cc r c r"))).encode(), "t")
    assert [(s.id, s.partner.id) for s in trace.segments if s.kind == "result"] == [("s3", "s2.1"), ("s5", "s4")]


@pytest.mark.parametrize(
    ("stray", "error", "said"),
    [([], RuntimeError, "would hold a gap"), (["*"], AcmError, "t:10: s10 is a turn with neither a role nor parts")],
)
def test_an_invalid_cut_is_a_bug_unless_the_input_is_malformed(monkeypatch, stray, error, said):
    monkeypatch.setattr(Gemini, "faults", lambda _, records: [(records[0], "a gap")] * (len(records) < 9))
    trace = read_trace("\n".join(map(json.dumps, [*turns("u" + " c r" * 4), *stray])).encode(), "t")
    with pytest.raises(error, match=said):
        compact_trace(trace, Settings(100, load_policy("default").compact, tokenizer_for()))


def test_a_late_call_stays_only_with_the_result_that_was_written_before_it():
    ask, call, result, *rest = chat([Say("user", "Build it."), *steps(9, 30)])
    kept = Compactor(600)([ask, result, *rest, call]).messages
    ids = [message.get("tool_call_id") for message in kept]
    assert (result["tool_call_id"] in ids) == (call in kept)


def test_the_first_text_with_room_gets_the_marker_in_stable_mode():
    unknown = [{"role": "user", "content": [{"type": "browser_state", "tabs": log(f"b{n}", 12)}]} for n in range(3)]
    kept = Compactor(400)([*unknown, *chat([Say("assistant", "Seen."), Say("user", "Go on.")])]).messages
    assert len(kept) < 5 and kept[-2]["content"] == "Seen." and MARKER.search(kept[-1]["content"])


def test_a_field_dropped_from_an_event_stays_empty(acmctl):
    noted = {"remark": "Use port_8443 from now on.", "content": "la " * 400}
    events = [{"type": "user", "text": "Go on."}, noted, {"type": "reply", "text": "On port_8443."}]
    assert acmctl("compact", save("in.jsonl", events), "-o", "out.jsonl", "-b", 100).code == 0
    assert acmctl("verify", "out.jsonl").code == 0
    assert load("out.jsonl")[1]["content"] == ""


@pytest.mark.parametrize("late", [[{"type": "a"}], {"kind": "user", "text": "These.", "items": [{"type": "a"}]}])
def test_a_record_with_a_list_does_not_become_a_wrapper_by_moving_up(acmctl, late):
    events = [*({"type": "log", "text": log(f"part{n}", 3)} for n in range(25)), late, {"type": "user", "text": "Go."}]
    assert acmctl("compact", save("in.jsonl", events), "-o", "out.jsonl", "-b", 200).code == 0
    assert acmctl("verify", "out.jsonl").code == 0
    assert len(load("out.jsonl")) < 20


def test_a_wrapper_keeps_a_record_or_the_budget_is_refused(acmctl):
    search = {"type": "web_search_call", "call_id": "a", "results": log("found", 60)}
    done = acmctl("compact", save("in.jsonl", [{"input": "Look.", "output": [search]}]), "-b", 200)
    assert done.code == 2 and "The smallest budget that works is" in done.err


def test_a_trace_of_which_nothing_would_stay_is_refused(acmctl):
    boundary = {"parentUuid": None, "uuid": "a", "type": "system", "subtype": "microcompact_boundary"}
    done = acmctl("compact", save("in.jsonl", [boundary]), "-b", 200)
    assert done.code == 2 and "holds nothing that a model reads" in done.err
