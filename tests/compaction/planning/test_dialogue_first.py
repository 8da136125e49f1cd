"""What a successor must know stays, however much work has been done since."""

import json

import pytest

import acmctl
from tests.builders import MARKER, Say, chat, log
from tests.compaction.planning.sessions import prose

TASK = "Move the invoices to the new tax tables."


def say(role, text):
    return [{"role": role, "content": text}]


def use(tool, arguments, output, text=None):
    key = f"{tool}-{json.dumps(arguments)[-40:]}-{len(output)}"
    call = {"id": key, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": key, "content": output},
    ]


def work(name, count=25):
    return [m for n in range(count) for m in use("Read", {"file_path": f"{name}{n}.py"}, log(f"{name}{n}", 30))]


@pytest.fixture(params=["plain", "stable"])
def sent(request):
    def compacted(messages, budget=4000):
        plain = request.param == "plain"
        output = (acmctl.compact(messages, budget) if plain else acmctl.Compactor(2 * budget)(messages)).messages
        assert output != messages
        calls = [call["function"]["arguments"] for message in output for call in message.get("tool_calls") or []]
        return "\n".join([*(message["content"] or "" for message in output), *calls])

    return compacted


@pytest.mark.parametrize("tool", ["AskUserQuestion", "request_user_input", "question", "mcp__ui__ask_user"])
def test_an_answer_to_a_question_tool_stays_with_its_question(sent, tool):
    answer = "Use the tables of the delivery country, and leave Norway as it is for now, since finance is still asking."
    text = sent(say("user", TASK) + use(tool, {"question": "Whose tax tables apply?"}, answer) + work("a"))
    assert answer in text
    assert "Whose tax tables apply?" in text


def test_a_refused_command_stays_with_the_reason(sent):
    refusal = (
        "The user doesn't want to proceed with this tool use. The user said:\nthose exports belong to the auditors"
    )
    text = sent(say("user", TASK) + use("Bash", {"command": "rm -r exports"}, refusal) + work("a"))
    assert "rm -r exports" in text
    assert "belong to the auditors" in text


def test_a_skill_is_precious_only_while_its_request_is_open(sent):
    skill = "\n".join(f"{n}. Take the next sheet and compare it with the one before, row by row." for n in range(25))
    history = say("user", TASK) + use("skill", {"name": "tax"}, skill) + work("a")
    assert skill in sent(history)
    later = say("assistant", "All invoices are moved.") + say(
        "user", "Now something else: speed up the nightly export."
    )
    assert skill not in sent(history + later + work("b"))


def test_the_approved_plan_stays_though_a_list_of_tasks_follows(sent):
    plan = use(
        "ExitPlanMode", {"plan": "1. Add the tables. 2. Keep a switch for a week."}, "User has approved your plan."
    )
    todo = use("TodoWrite", {"todos": [{"content": "Tables", "status": "in_progress"}]}, "Done.")
    assert "Keep a switch for a week." in sent(say("user", TASK) + plan + todo + work("a"))


@pytest.mark.parametrize("budget", [150, 200, 300, 600, 4000])
def test_an_approval_has_its_question_and_what_came_of_it(sent, budget):
    history = (
        say("user", TASK) + say("assistant", "Two old tables are unused. May I remove them?") + say("user", "Sure.")
    )
    history += use("Bash", {"command": "make drop"}, "ok") + say("assistant", "Both are removed.")
    text = sent(
        history
        + say("user", "Then carry on with the invoices of the other shops, one after the other, oldest first.")
        + work("a"),
        budget,
    )
    assert "Sure." not in text or ("May I remove them?" in text and "Both are removed." in text)
    assert budget < 4000 or "Sure." in text


def test_the_read_that_the_newest_result_points_at_stays(sent):
    rates = "\n".join(f"zone {n}: {n * 7} percent" for n in range(60))
    again = use("Read", {"file_path": "rates.cfg"}, "File unchanged since last read.")
    assert rates in sent(say("user", TASK) + use("Read", {"file_path": "rates.cfg"}, rates) + work("a") + again)


def test_no_call_holds_a_marker():
    writes = [m for n in range(8) for m in use("Write", {"file_path": f"r{n}.py", "content": log(f"r{n}", 70)}, "ok")]
    output = acmctl.compact(say("user", TASK) + writes, 4000).messages
    calls = [message for message in output if message.get("tool_calls")]
    assert 0 < len(calls) < 8
    assert all(call in writes for call in calls)


def test_a_newest_call_that_cannot_fit_is_cut_only_while_it_is_the_newest():
    history = say("user", TASK) + use("Write", {"file_path": "big.py", "content": log("big", 900)}, "ok")
    compactor = acmctl.Compactor(2000)
    assert MARKER.search(json.dumps(compactor(history).messages[1]))
    later = compactor(history + use("Bash", {"command": "ls"}, "big.py")).messages
    assert not MARKER.search(json.dumps([message for message in later if message["role"] == "assistant"]))


def test_the_id_of_work_that_still_runs_stays(sent):
    started = use("Bash", {"command": "make backfill"}, "Command running in background with ID: bq71x. It goes on.")
    assert "bq71x" in sent(say("user", TASK) + started + work("a"))


def test_the_document_that_the_user_said_to_work_from_stays(sent):
    findings = "\n".join(f"- Finding {n}: the total is rounded twice on the way out." for n in range(30))
    history = say("user", "Fix the findings in audit.md one by one.") + use(
        "Read", {"file_path": "/p/audit.md"}, findings
    )
    assert findings in sent(history + work("a"))


def test_a_long_answer_to_a_question_carries_on_the_task_with_its_document(sent):
    findings = "\n".join(f"- Finding {n}: the total is rounded twice on the way out." for n in range(30))
    history = say("user", "Have a look at audit.md.") + use("Read", {"file_path": "/p/audit.md"}, findings)
    history += say("assistant", "How shall I go on?\n1. All at once\n2. One by one") + say("user", log("loop", 4))
    assert findings in sent(history + work("a"))


def test_a_pointer_is_not_taken_for_one_at_another_file_of_the_same_name(sent):
    reads = [use("Read", {"file_path": f"/{name}/src/index.ts"}, log(name, 30)) for name in ("shop", "admin")]
    again = use("Read", {"file_path": "shop/src/index.ts"}, "File unchanged since last read.")
    assert log("shop", 30) in sent(say("user", TASK) + reads[0] + reads[1] + work("a") + again, 1500)


def test_a_fresh_read_that_fits_is_whole_each_time(sent):
    code = "\n".join(f"total_{n} = rate({n})" for n in range(600))
    history = say("user", TASK) + work("a", 40)
    for attempt in range(2):
        history += use("Read", {"file_path": "tax.py", "attempt": attempt}, code)
        assert code in sent(history, 8000)


def test_a_gap_says_what_was_done_and_stands_where_it_is():
    edit = use("Edit", {"file_path": "/p/src/tax.py", "old_string": log("x", 40), "new_string": log("y", 40)}, "ok")
    history = say("user", TASK) + work("a", 2) + edit + say("assistant", "Moved. " * 300) + say("user", log("next", 9))
    history += say("user", "Go.")  # roles that took turns would need the long reply between the requests
    first, _, last = acmctl.compact(history, 220).messages
    assert first["content"].startswith(TASK)
    assert first["content"].endswith("[acm s2-s8: 4 steps left out; edited src/tax.py; answered]")
    assert last == history[-1]


def test_a_shortened_reply_keeps_its_first_line_and_its_question_and_the_next_message_says_so():
    reply = f"There are three ways to do this, and they differ in how much they change.\n{log('way', 200)}\nWhich one?"
    history = say("user", TASK) + say("assistant", reply) + say("user", log("answer", 5))
    _, short, following = (message["content"] for message in acmctl.compact(history, 400).messages)
    assert short.startswith("There are three ways")
    assert short.endswith("\nWhich one?")
    assert f"[acm s2: {202 - len(short.splitlines())} lines cut from the reply above]\n" in following


def test_a_request_that_cannot_fit_leaves_room_for_what_it_is_about():
    answer = prose("the cause", 20)
    turns = [Say("user", "Why does it fail?"), Say("assistant", answer), Say("user", prose("the log", 900))]
    assert answer in str(acmctl.Compactor(4000)(chat(turns)).messages).replace("\\n", "\n")
