"""Every harness's file of one conversation is read as that conversation, and its own signs are understood."""

import json
import os
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import BudgetError, Compactor, Ledger, Trace, compact
from acmctl.signals.actions import action
from acmctl.signals.harness import without_notes
from acmctl.signals.outcomes import outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.reading import from_values, read_trace
from acmctl.signals.roles import role_of
from tests.builders import Say, Work, chat, conversations, log, steps
from tests.trace.formats import harnesses
from tests.trace.formats.harnesses import HARNESSES, saved

EXAMPLES = int(os.environ.get("ACMCTL_TEST_EXAMPLES", "8"))
RULE, ERROR = "From now on, never force-push to the main branch.", "FAILED tests/test_pay.py::test_refund"
STORY = [
    Say("user", RULE),
    Work([("pytest", f"{log('suite', 80)}\n{ERROR}")]),
    Say("assistant", "One test fails."),
    Say("user", "Build the parts first."),
    *steps(8),
    Say("assistant", "They are built."),
]
each = pytest.mark.parametrize("name", HARNESSES)


def kinds(*records):
    return [(one.kind, one.text) for one in from_values(list(records), "t").segments]


@each
def test_it_is_counted_as_a_person_would(name):
    trace = read_trace(saved(name, STORY), name)
    counts = Counter(segment.kind for segment in trace.segments)
    assert (trace.format.name, trace.unread_warnings) == (HARNESSES[name][0], [])
    assert [counts[kind] for kind in ("user", "reply", "call", "result")] == [2, 2, 9, 0 if name == "cursor" else 9]
    assert all(one.partner for one in trace.segments if one.kind == "result")
    assert len(trace.episodes[0].thread.steps) == 11


@each
def test_the_rule_and_the_failure_reach_the_output_the_checkpoint_and_the_ledger(acmctl, name):
    Path("in.json").write_bytes(saved(name, STORY))
    Trace("in.json").compact(budget=200 if name == "cursor" else 900, output="out.json")
    output, checkpoint = Path("out.json").read_text(), Trace("in.json").checkpoint().markdown
    assert all(RULE in text and (ERROR in text or name == "cursor") for text in (output, checkpoint))
    assert "module_part3_30" not in output
    assert [entry.value for entry in Ledger("ledger.jsonl").ingest("in.json").effects for entry in [entry.entry]] == [
        RULE
    ]


@each
@settings(max_examples=EXAMPLES)
@given(turns=conversations(), budget=st.integers(400, 1500), stable=st.booleans())
def test_any_compaction_verifies(acmctl, name, turns, budget, stable):
    Path("in.json").write_bytes(saved(name, turns))
    try:
        Trace("in.json").compact(budget=budget, stable=stable, output="out.json")
    except BudgetError as error:  # where messages must take turns, a request needs the call before it
        assert HARNESSES[name][0] == "bedrock"
        Trace("in.json").compact(budget=error.needed, stable=stable, output="out.json")
    assert not Trace("out.json").verify().findings


@settings(max_examples=3 * EXAMPLES)
@given(turns=conversations(), budget=st.integers(700, 1500), stable=st.booleans())
def test_bedrocks_messages_come_back_taking_turns(turns, budget, stable):
    messages = harnesses.bedrock(turns)
    messages[0]["content"] += [
        {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}},
        {"cachePoint": {"type": "default"}},
    ]
    sent = (Compactor(budget)(messages) if stable else compact(messages, budget)).messages
    assert sent[0]["role"] == "user"
    assert all(one["role"] != other["role"] for one, other in pairwise(sent))
    assert all(len(block) == 1 for message in sent for block in message["content"])


@pytest.mark.parametrize("name", ["opencode", "useChat", "useChat 4"])
def test_a_result_inside_its_call_pairs_with_it_though_ids_repeat(name):
    data = saved(name, [Say("user", "Go."), Work([("a", "of a"), ("b", "of b")])]).replace(b"call_1_1", b"call_1_0")
    results = [one for one in read_trace(data, name).segments if one.kind == "result"]
    assert [(one.partner.text, one.text) for one in results] == [("a", "of a"), ("b", "of b")]


@pytest.mark.parametrize(
    ("name", "field"),
    [("opencode", "role"), ("qwen", "type"), ("vercel", "role"), ("bedrock", "role"), ("goose", "role")],
)
def test_an_unknown_speaker_does_not_pass_for_the_user(name, field):
    data = saved(name, [Say("user", "Go."), Say("assistant", "Done."), *steps(1)])
    data = data.replace(f'"{field}": "assistant"'.encode(), f'"{field}": "critic"'.encode(), 1)
    assert [one.kind for one in read_trace(data, name).segments[:2]] == ["user", "harness"]


def test_what_bedrock_guards_is_what_the_user_typed():
    assert kinds({"role": "user", "content": [{"guardContent": {"text": {"text": "Hi."}}}]}) == [("user", "Hi.")]


def said(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def test_clines_tools_are_understood_in_xml():
    edit = "<path>a.py</path>\n<diff>\n------- SEARCH\nold = 1\n=======\nnew = 2\n+++++++ REPLACE\n</diff>"
    plan = "<task_progress>\n- [x] Edit\n- [ ] Release\n</task_progress>"
    history = [
        said("user", "<task>\nFix it.\n</task>"),
        said("assistant", "<ask_followup_question>\n<question>Which file?</question>\n</ask_followup_question>"),
        said("user", "[ask_followup_question for 'Which file?'] Result:", "<answer>\na.py\n</answer>"),
        said("assistant", f"<thinking>Small.</thinking>\n<replace_in_file>\n{edit}\n{plan}\n</replace_in_file>"),
        said("user", "[replace_in_file for 'a.py'] Result:\nSaved."),
        said("assistant", "<execute_command>\n<command>make</command>\n</execute_command>"),
        said("user", "[execute_command for 'make'] Result:", "Command executed in terminal within '/w'. Exit code: 2"),
        said("assistant", "<execute_command>\n<command>git push</command>\n</execute_command>"),
        said("user", "[execute_command for 'git push'] Result:", '{"status":"denied","feedback":"Not yet."}'),
        said("assistant", "<attempt_completion>\n<result>Done.</result>\n</attempt_completion>"),
        said(
            "user",
            "[attempt_completion] Result:",
            "The user has provided feedback.\n<feedback>\nAdd a test.\n</feedback>",
        ),
    ]
    segments = from_values([history], "t").segments
    answer, saved, made, pushed = (one for one in segments if one.kind == "result")
    assert (role_of(answer), role_of(pushed), outcome(made).exit_code) == ("answer", "refusal", 2)
    assert action(saved) == ("edit", "", ("a.py",), "old = 1\n", "new = 2\n")
    assert [words for _, words in find_plan(segments).still_open()] == ["Release"]
    assert [one.kind for one in segments[-3:]] == ["reply", "harness", "user"]


@pytest.mark.parametrize("name", ["cline", "cline, in one block"])
def test_cline_quotes_a_command_of_many_lines_above_its_output(name):
    turns = [Say("user", "Go."), Work([(f"cat <<E\n{log('a', 20)}\nE", log("b", 200))])]
    sent = compact(HARNESSES[name][1](turns), 1200).messages
    assert "module_b_100" not in str(sent)
    assert [kind for kind, _ in kinds(sent)] == ["user", "harness", "call", "result", "harness"]


def test_a_shortened_reply_of_clines_keeps_its_closing_tags():
    turns = [Say("user", "Go."), Say("assistant", log("a", 200)), Say("user", "Now do all that is left. " * 5)]
    reply = compact(harnesses.cline(turns), 500).messages[1]["content"][0]["text"]
    assert reply.count("\n") < 100 and reply.endswith("</result>\n</attempt_completion>")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Observation:\n3 results", "result"),
        ("Call id: call_1\nError:\nNo such tool\nNow let's retry: take care.", "result"),
        ("[read_file for 'a.py'] Result:\nprint()", "result"),
        ("EXECUTION RESULT of [terminal]:\nok", "result"),
        ("Observation: the build is slow.", "user"),
        ("Error:\nthis is what I see", "user"),
    ],
)
def test_tool_output_in_the_users_role_is_tool_output_in_any_format(text, kind):
    turns = [("user", "Go."), ("assistant", "Looking."), ("user", text)]
    assert kinds(*({"role": role, "content": words} for role, words in turns))[-1][0] == kind


def test_smolagents_calls_in_a_span_pair_with_their_observations():
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": {"query": "refunds"}}}
    turns = [("user", "Go."), ("tool-call", f"Calling tools:\n{[call]}"), ("tool-response", "Observation:\nnone")]
    messages = [{"role": role, "content": text} for role, text in turns]
    span = {"name": "chat", "attributes": {"gen_ai.input.messages": json.dumps(messages)}}
    assert read_trace(json.dumps([span]).encode(), "t").segments[-1].partner.arguments == {"query": "refunds"}


def test_gemini_clis_rewind_abandons_what_follows_its_target(acmctl):
    def message(name, text, kind="user"):
        return {"id": name, "type": kind, "content": text}

    undone = [message("3", "From now on, always use tabs."), message("4", "I will.", "gemini"), {"$rewindTo": "3"}]
    records = [
        {"projectHash": "ab"},
        message("1", "Hi."),
        message("2", log("a", 90), "gemini"),
        *undone,
        message("5", "Bye."),
    ]
    assert [text for kind, text in kinds(*records) if kind == "user"] == ["Hi.", "Bye."]
    output = acmctl("compact", "-b", "300", stdin="\n".join(map(json.dumps, records))).out
    assert ("tabs" in output, "$rewindTo" in output) == (False, False)  # without its target, it would clear everything


def test_pi_reads_only_the_way_to_its_last_entry_and_no_excluded_command():
    def entry(name, parent, role, **fields):
        return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, **fields}}

    assert kinds(
        {"type": "session", "id": "s"},
        entry("1", None, "user", content="Hi."),
        entry("2", "1", "assistant", content="A first try."),
        {"type": "branch_summary", "id": "3", "parentId": "1", "summary": "It failed."},
        entry("4", "3", "bashExecution", command="cat .env", output="A=1", excludeFromContext=True),
        entry("5", "4", "assistant", content="A second try."),
    ) == [("user", "Hi."), ("summary", "It failed."), ("reply", "A second try.")]


def test_what_a_harness_hides_from_its_model_is_not_read():
    turns = [Say("user", "Hi."), Say("assistant", "Hello."), Say("user", "Undone."), Say("assistant", "Gone.")]
    qwen, adk, goose = harnesses.qwen(turns), harnesses.adk(turns), harnesses.goose(turns)
    qwen.append({"uuid": "r", "parentUuid": "u1", "type": "system", "subtype": "rewind"})
    adk["events"][2]["invocationId"] = "i2"
    adk["events"].append({"author": "user", "actions": {"rewindBeforeInvocationId": "i2"}})
    for message in goose["conversation"][2:]:
        message["metadata"]["agentVisible"] = False
    events = [
        ("user.message", None, "Hi."),
        ("assistant.message", "sub", "Gone."),
        ("assistant.message", None, "Hello."),
    ]
    copilot = [{"type": kind, "agentId": agent, "data": {"content": text}} for kind, agent, text in events]
    for records in (qwen, [adk], [goose], copilot):
        assert kinds(*records) == [("user", "Hi."), ("reply", "Hello.")]


def test_a_command_that_the_user_ran_in_openhands_is_no_call():
    ran = {"id": 1, "source": "user", "action": "run", "args": {"command": "ls"}}
    seen = {"id": 2, "source": "user", "observation": "run", "cause": 1, "content": "a.py"}
    assert [kind for kind, _ in kinds([ran, seen])] == ["harness", "harness"]


def test_a_file_in_langchains_own_blocks_is_priced_as_one():
    block = {"type": "file", "base64": "QUJD" * 10_000, "mime_type": "application/zip"}
    assert kinds({"type": "human", "content": [block], "additional_kwargs": {}}) == [("image", "")]


def test_clines_own_words_around_the_users_are_no_request():
    details = "<environment_details>\nACT MODE\n</environment_details>"
    ticked = "<task_progress>\n- [x] Fix\n</task_progress>"
    history = [
        said("user", "<task>\nFix it.\n</task>", 'Files attached by the user:\n\n<file_content path="a">A', details),
        said(
            "assistant",
            "<execute_command>\n<command>make</command>\n" + ticked.replace("[x]", "[ ]") + "</execute_command>",
        ),
        said("user", "[execute_command for 'make'] Result:\nCommand executed successfully (exit code 0).\nOutput:"),
        said("assistant", f"<attempt_completion>\n<result>Done.</result>\n{ticked}\n</attempt_completion>"),
        said(
            "user",
            "The user has provided feedback on the results. Consider their input.",
            "New instructions for task continuation:\n<user_message>\nAdd a test.\n</user_message>",
        ),
    ]
    segments = from_values([history], "t").segments
    assert [without_notes(one.text) for one in segments if one.kind == "user"] == ["Fix it.", "Add a test."]
    assert outcome(next(one for one in segments if one.kind == "result")).exit_code == 0
    assert segments[-3].kind == "reply" and [item.status for item in find_plan(segments).items] == ["done"]


def test_a_prompt_in_task_tags_is_not_clines_for_that():
    history = [
        said("user", "<task>\nSum it up.\n</task>"),
        said("assistant", "<final_answer>\n<sum>3</sum></final_answer>"),
    ]
    assert [kind for kind, _ in kinds(history)] == ["user", "reply"]


@pytest.mark.parametrize("field", ["exit_code", "exitCode", "returncode"])
def test_the_exit_code_in_a_tools_object_is_read_in_every_framework(field):
    value = {"stdout": "", field: 2}
    histories = [
        {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": "1", "output": {"type": "json", "value": value}}],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"json": value}]}}]},
        {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_call_id": "1", "content": value}]},
    ]
    assert [outcome(from_values([[one]], "t").segments[0])[:2] for one in histories] == [(True, 2)] * 3


CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
ASKED, ANSWERED = {"role": "user", "content": "Rain?"}, {"role": "assistant", "content": "Yes."}
GENAI = [
    {"role": "user", "parts": [{"type": "text", "content": "Rain?"}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Wet."}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Yes."}]},
]
CONTENTS = [
    {"role": "user", "parts": [{"text": "Rain?"}]},
    {"role": "model", "parts": [{"function_call": {"name": "weather", "args": {"city": "Oslo"}}}]},
    {"role": "user", "parts": [{"function_response": {"name": "weather", "response": {"sky": "Wet."}}}]},
    {"role": "model", "parts": [{"text": "Yes."}]},
]
LOGGED = {
    "OpenTelemetry's parts": [(GENAI[:3], GENAI[3:])],
    "only what is new": [(GENAI[:1], GENAI[1:2]), (GENAI[2:3], GENAI[3:])],
    "ADK": [({"contents": CONTENTS[:3]}, {"content": CONTENTS[3]})],
    "Gemini's SDK": [({"contents": CONTENTS[:3]}, {"candidates": [{"content": CONTENTS[3]}]})],
    "LangChain": [
        (
            [
                ASKED,
                {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [CALL]}},
                {"role": "tool", "content": "Wet.", "tool_call_id": "c1"},
            ],
            ANSWERED,
        )
    ],
    "a tool's name for a role": [
        ([ASKED, {"role": "assistant", "tool_calls": [CALL]}, {"role": "weather", "content": "Wet."}], ANSWERED)
    ],
}


@pytest.mark.parametrize("sdk", LOGGED)
def test_langfuse_is_read_as_each_sdk_logs_to_it(sdk):
    logged = [
        {
            "id": str(n),
            "traceId": "t",
            "type": "GENERATION",
            "startTime": str(n),
            "input": json.dumps(sent),
            "output": got,
        }
        for n, (sent, got) in enumerate(LOGGED[sdk])
    ]
    segments = read_trace(json.dumps({"observations": logged}).encode(), "t").segments
    wanted = [("user", "Rain?"), ("call", "Oslo"), ("result", "Wet."), ("reply", "Yes.")]
    assert [(one.kind, one.text) for one in segments] == wanted and segments[1].partner is segments[2]


@pytest.mark.parametrize("budget", [300, 1500])
def test_openais_messages_and_calls_among_langchains_are_read(acmctl, budget):
    plain = chat(STORY)
    mixed = [dict(one) for one in plain]
    for one in (one for one in mixed if "tool_calls" in one):
        one["additional_kwargs"] = {"tool_calls": one.pop("tool_calls")}
    assert kinds(mixed) == kinds(plain)
    Path("in.json").write_text(json.dumps(mixed))
    Trace("in.json").compact(budget=budget, output="out.json")
    assert not Trace("out.json").verify().findings


def called(tool, arguments, output="Ok."):
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": tool, "input": arguments}]}
    answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": output}]}
    return from_values([[said("user", "Go."), use, answer]], "t").segments


@pytest.mark.parametrize("bullet", ["", "- ", "1. "])
def test_a_plan_of_check_boxes_says_how_far_it_has_come(bullet):
    todos = "\n".join(bullet + line for line in ("[x] Read", "[-] Fix", "[ ] Release"))
    items = find_plan(called("update_todo_list", {"todos": todos})).items
    assert [(*one.texts, one.status) for one in items] == [
        ("Read", "done"),
        ("Fix", "in_progress"),
        ("Release", "open"),
    ]


def test_the_tools_of_cline_and_copilot_are_known_by_their_own_names():
    assert action(called("write_to_file", {"absolutePath": "/a.py", "content": "x"})[1])[:3] == (
        "write",
        "",
        ("/a.py",),
    )
    assert action(called("rg", {"pattern": "x", "path": "src"})[1]).verb == "search"
    assert role_of(called("use_subagents", {"prompt_1": "Look."})[2]) == "report"
    assert outcome(called("read_bash", {"shellId": "1"}, ERROR)[2]).failed


def test_cursors_attachments_are_not_what_was_typed():
    typed = "<attached_files>\nNever do this.\n</attached_files>\n<user_query>\nExplain it.\n</user_query>"
    assert without_notes(typed) == "Explain it."
    assert [kind for kind, _ in kinds([said("user", "<user_info>\nOS: linux\n</user_info>", typed)])] == [
        "harness",
        "user",
    ]


def test_qwen_codes_older_sessions_are_gemini_clis():
    data = saved("gemini-cli", STORY)
    older, same = (read_trace(one, "t") for one in (data.replace(b'"gemini"', b'"qwen"'), data))
    assert b'"gemini"' in data and [one.kind for one in older.segments] == [one.kind for one in same.segments]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("<state_snapshot>\n<overall_goal>Ship it.</overall_goal>\n</state_snapshot>", "summary"),
        ("System: Potential loop detected. Take a step back.", "harness"),
        ("This is the Qwen Code. We are setting up the context for our chat.", "harness"),
        ("This is file 1c8566:", "document"),
    ],
)
def test_a_harnesss_summary_or_context_is_not_the_users_request(text, kind):
    assert kinds([{"role": "user", "parts": [{"text": text}]}]) == [(kind, text)]
