"""A history that comes again in another form is no new evidence, and a user who repeats something is heard."""

import json

import pytest

from acmctl import Ledger

GERMAN, SPANISH = "From now on, reply in German.", "From now on, reply in Spanish."


def system(text):
    return {"role": "system", "content": text}


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def reply(text):
    return {"role": "assistant", "content": text}


OPENING = [user("Good morning"), reply("Morning!")]
MIDDLE = [user("My parcel is late"), reply("I will look.")]
SAID = [*OPENING, *MIDDLE, user(GERMAN)]
LATER = [reply("Gern."), user("Any news?")]
BLOCK = "<acmctl-memory>\n- Parcels take a week\n</acmctl-memory>"

RETOLD = {
    "another system prompt": [system("Shop. Tuesday."), *SAID, *LATER],
    "no system prompt": [*SAID, *LATER],
    "a retry": [system("Shop. Tuesday."), *SAID],
    "a trimmed retry": SAID[-3:],
    "a retry trimmed to one reply": SAID[-2:],
    "only its answer": [user(GERMAN), reply("Gern.")],
    "trimmed to it": [user(GERMAN), *LATER],
    "trimmed to a reply": [*SAID[-2:], *LATER],
    "trimmed to an exchange": [*SAID[-3:], *LATER],
    "the first message kept": [OPENING[0], user(GERMAN), *LATER],
    "the first exchange kept": [*OPENING, user(GERMAN), *LATER],
    "a summary from the user": [user("Earlier: a late parcel."), user(GERMAN), *LATER],
    "a summary from the model": [reply("Earlier: a late parcel."), user(GERMAN), *LATER],
    "a shortened reply": [*SAID[:3], reply("I will..."), user(GERMAN), *LATER],
    "memory in a message": [*OPENING, user(f"{BLOCK}\nMy parcel is late"), *SAID[3:], *LATER],
    "blocks for strings": [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in [*SAID, *LATER]],
}
SAID_AGAIN = {
    "at the end": [*SAID, *LATER, reply("Not yet."), user(GERMAN)],
    "and answered": [*SAID, *LATER, reply("Not yet."), user(GERMAN), reply("Gut."), user("Thanks")],
    "after trimming": [LATER[1], reply("Not yet."), user(GERMAN)],
    "opening a conversation": [user(GERMAN)],
    "in a new conversation": [user("Hello again"), reply("Welcome back."), user(GERMAN), reply("Gut.")],
}
ENDINGS = {
    "purged": lambda view: view.purge(),
    "revoked": lambda view: view.revoke("user.language"),
    "replaced": lambda view: view.ingest([user(SPANISH)]),
}


@pytest.fixture
def view(acmctl):
    return Ledger("ledger.jsonl").within({"tenant": "shop", "user": "kim"})


@pytest.fixture(params=ENDINGS)
def ended(request, view):
    view.ingest([system("Shop. Monday."), *SAID])
    ENDINGS[request.param](view)
    return view


@pytest.mark.parametrize("form", RETOLD)
def test_an_old_turn_brings_nothing_back(ended, form):
    assert ended.ingest(RETOLD[form]).events == 0
    assert "German" not in ended.retrieve().text


@pytest.mark.parametrize("form", SAID_AGAIN)
def test_a_user_who_says_it_again_is_heard_once(ended, form):
    ended.ingest([system("Shop. Friday."), *SAID_AGAIN[form]])
    assert "German" in ended.retrieve().text
    ended.revoke("user.language")
    assert ended.ingest([*SAID_AGAIN[form][-3:], *LATER]).events == 0


@pytest.mark.parametrize("window", [1, 2, 3, 4, 7, 100])
def test_a_sliding_window_hears_each_change_of_mind_once(view, window):
    history, heard = [], []
    for turn, text in enumerate([GERMAN, "Why?", SPANISH, "And?", "So?", GERMAN, "Well?", "Then?", "Bye"]):
        history.append(user(text))
        if view.ingest([system(f"It is 10:0{turn}."), *history[-window:]]).events:
            heard.append(turn)
        history.append(reply(f"Answer {turn}"))
    assert heard == ([0, 2] if window == 1 else [0, 2, 5])  # one message alone cannot be told from its retry


@pytest.mark.parametrize("field", ["id", "conversation_id", "timestamp"])
def test_an_id_or_a_time_tells_equal_messages_apart(view, field):
    def send(text, day):
        return view.ingest([user(text, **{field: f"2026-03-0{day}T10:00:00Z"})]).events

    assert [send(GERMAN, 1), send(SPANISH, 2), send(GERMAN, 1), send(GERMAN, 3)] == [1, 1, 0, 1]
    assert "German" in view.retrieve().text


def test_a_whole_new_conversation_is_heard(view):
    view.ingest([*SAID, *LATER])
    view.revoke("user.language")
    view.ingest([user("Hello again"), reply("Welcome back."), user(GERMAN), *LATER])
    assert "German" in view.retrieve().text


def test_requests_of_one_conversation_in_one_ingest_count_once(view):
    view.ingest([json.dumps(messages).encode() for messages in RETOLD.values()])
    assert [entry.supports for entry in view.list()] == [1]


@pytest.mark.parametrize("trimmed", [0, 1, 3])
def test_an_old_result_or_memory_write_brings_nothing_back(view, trimmed):
    call = {"id": "call_1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "npm ci"}'}}
    work = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "call_1", "content": ""}]
    history = [*OPENING, user("Tidy up"), *work, {"type": "memory_write", "key": "shelf", "value": "B4"}, *LATER]
    view.ingest([system("Monday"), *history])
    entries = view.list()
    assert len(entries) == 2
    view.revoke([entry.id for entry in entries])
    assert view.ingest([system("Tuesday"), *history[trimmed:]]).events == 0


@pytest.mark.parametrize(
    "before",
    [[user("Earlier: a late parcel."), reply("Understood.")], [*OPENING, user("[10:05] My parcel is late"), MIDDLE[1]]],
)
def test_a_handler_that_rewrites_earlier_turns_brings_nothing_back(ended, before):
    assert ended.ingest([*before, user(GERMAN), *LATER]).events == 0


def test_the_first_of_two_messages_in_a_row_is_heard(view):
    view.ingest(SAID)
    view.revoke("user.language")
    view.ingest([user("Hello again"), reply("Welcome back."), user(GERMAN), user("Any news?")])
    assert "German" in view.retrieve().text
