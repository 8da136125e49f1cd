"""Kinds of fault that compactors are known for, each with the right result."""

import json

import pytest

from acmctl import Compactor, compact
from tests.builders import (
    FILES,
    LISTS,
    MARKER,
    Say,
    Work,
    anthropic,
    chat,
    claude_code,
    codex,
    ids_of,
    load,
    log,
    pieces,
    responses,
    save,
    steps,
    text_of,
    tokens_of,
)
from tests.conftest import SAMPLES

TASK, LONG = Say("user", "Repair the refund endpoint."), steps(30)
REQUEST = "Now rename these:\n" + log("wanted", 40)
FAILURE = "FAILED tests/test_pay.py::test_refund - AssertionError: expected 300, got 30"
every_format = pytest.mark.parametrize("spell", FILES.values(), ids=FILES)
every_list = pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)


@pytest.fixture
def shrink(acmctl):
    """Compacts a file that is over the budget, verifies the output and returns it."""

    def run(records, budget=2000):
        options = ("-b", budget, "--tokenizer", "o200k_base", "--bare", "--lineage", "rows.jsonl")
        done = acmctl("compact", save("in.jsonl", records), "-o", "out.jsonl", *options)
        assert done.code == 0, done.err
        done = acmctl("verify", "out.jsonl", "--lineage", "rows.jsonl")
        assert done.code == 0, done
        assert load("out.jsonl") != records
        return load("out.jsonl")

    return run


def reasons():
    return {row["segment_id"]: row["reason"] for row in load("rows.jsonl")}


@every_list
def test_parallel_calls_keep_their_results_at_every_budget(spell):
    messages = spell([TASK, *[Work([(f"make {n}{i}", log(f"p{n}{i}", 10)) for i in range(5)]) for n in range(2)]])
    for budget in [*range(60, 400, 20), *range(400, 2200, 200)]:
        output = compact(messages, budget).messages
        assert ids_of(output, "call") == ids_of(output, "result")
    assert output == messages


@every_format
def test_the_current_request_stays_whole(shrink, spell):
    assert REQUEST in text_of(shrink(spell([TASK, *steps(2), Say("assistant", "Done."), Say("user", REQUEST), *LONG])))


@every_format
def test_an_early_rule_and_a_developer_message_stay(shrink, spell):
    turns = [Say("user", "Never force-push."), *steps(2), TASK, *steps(2), Say("developer", "Ask first."), *LONG]
    text = text_of(shrink(spell(turns)))
    assert "Never force-push." in text
    assert "Ask first." in text


def test_a_request_behind_a_tool_result(shrink):
    messages = anthropic([TASK, *LONG])
    messages[2]["content"].append({"type": "text", "text": REQUEST})
    assert REQUEST in text_of(shrink(messages))
    assert reasons()["s3.2"] == "the current request"


def test_a_slash_command_and_its_expansion_are_the_request(shrink):
    records = claude_code([Say("user", "<command-name>/rename</command-name>"), Say("user", REQUEST), *LONG])
    records[1]["isMeta"] = True
    assert REQUEST in text_of(shrink(records))
    assert reasons()["s1"] == reasons()["s2"] == "the current request"


def test_a_task_that_opens_with_a_tag(shrink):
    task = f"<pr_description>\n{REQUEST}\n</pr_description>"
    assert task in text_of(shrink(chat([Say("user", task), *LONG])))
    assert reasons()["s1"] == "the current request"


@every_format
def test_a_terse_request_keeps_the_reply_that_it_answers(shrink, spell):
    options = "Three ways:\n1. Retry.\n2. Queue the refunds.\n3. Give up.\n" + "Each has its price. " * 30
    text = text_of(shrink(spell([TASK, Say("assistant", options), Say("user", "Yes, do the second one."), *LONG])))
    assert options in text
    assert "Yes, do the second one." in text


def test_json_inside_a_string_still_parses(shrink):
    wrapped = json.dumps({"output": log("é", 900), "metadata": {"exit_code": 0}}, separators=",:", ensure_ascii=False)
    output = shrink(codex([TASK, Work([("make", wrapped)])]))[-1]["payload"]["output"]
    assert MARKER.search(json.loads(output)["output"])
    assert output == json.dumps(json.loads(output), separators=",:", ensure_ascii=False)


@every_format
def test_a_greeting_before_the_request(shrink, spell):
    assert REQUEST in text_of(shrink(spell([Say("assistant", "How can I help?"), Say("user", REQUEST), *LONG])))


def test_a_huge_last_result_keeps_its_start_end_and_errors(shrink):
    result = "\n".join(["Starting up", log("a", 2000), FAILURE, log("b", 2000), "Shutting down"])
    output = shrink(chat([TASK, Work([("pytest", result)])]), 4000)
    assert tokens_of(output) <= 4000
    assert {"Starting up", FAILURE, "Shutting down"} <= set(output[-1]["content"].split("\n"))


@pytest.mark.parametrize("result", ["word " * 160_000, "x" * 800_000, " " * 1_000_000], ids=["words", "x", "spaces"])
def test_one_enormous_line(shrink, result):
    assert tokens_of(shrink(chat([TASK, Work([("cat blob", result)])]))) <= 2000


@every_format
def test_a_failure_outlasts_unrelated_steps(shrink, spell):
    run = Work([("pytest tests/test_pay.py", f"Exit code 1\n{log('a', 300)}\n{FAILURE}\n{log('b', 300)}")])
    lines = text_of(shrink(spell([TASK, run, *steps(10)]))).split("\n")
    assert {"pytest tests/test_pay.py", "Exit code 1", FAILURE} <= set(lines)


@pytest.mark.parametrize("line", ["환불 요청이 접수되었습니다", "退款申请已经受理", "9f86d081884c7d659a2feaa0c55ad015"])
def test_dense_text_is_counted_in_real_tokens(shrink, line):
    output = shrink(chat([TASK, Work([("cat", "\n".join(f"{line}{n}" for n in range(2000)))])]))
    assert 500 < tokens_of(output) <= 2000


def test_images_are_priced_and_dropped_whole(shrink):
    images = [{"type": "image", "source": {"type": "base64", "data": letter * 90_000}} for letter in "ABCDEFGHIJ"]
    output = shrink([{"role": "user", "content": [{"type": "text", "text": "Compare these."}, *images]}], 8000)
    kept = [block for block in output[0]["content"] if block["type"] == "image"]
    assert 1 <= len(kept) <= 5
    assert all(image in images for image in kept)
    assert {row["tokens_before"] // 100 for row in load("rows.jsonl") if row["kind"] == "image"} == {16}


def test_half_an_emoji_is_read_and_never_made(shrink):
    result = shrink(chat([TASK, Work([("cat", "😀" * 9000 + "\nend \ud83d")])]))[-1]["content"]
    assert [c for c in result if "\ud800" <= c <= "\udfff"] == ["\ud83d"]


def test_no_blank_block_is_written():
    messages = anthropic([TASK, *[Work([("ls", "ok")], "\n" + "musing " * 300 + f"{n}\n\n") for n in range(3)]])
    for budget in range(80, 900, 40):
        assert all(text.strip() for _, _, text in pieces(compact(messages, budget).messages))


@pytest.mark.parametrize(("model", "kept"), [("claude-opus-4-5", 1), ("claude-opus-5", 0)])
def test_signed_thinking_is_never_edited(model, kept):
    messages = anthropic([TASK, *[step._replace(thinking=log(f"t{n}", 10)) for n, step in enumerate(steps(8))]])
    output = compact(messages, 3000, model=model).messages
    thinking = [block for message in output for block in message["content"] if block["type"] == "thinking"]
    assert thinking == [messages[-2]["content"][0]] * kept


def test_odd_arguments_null_content_and_special_tokens(shrink):
    messages = chat([TASK, *steps(5), Work([("x", "<|endoftext|>")])])
    messages[-2]["tool_calls"][0]["function"]["arguments"] = '{"command": "unfinished'
    assert shrink(messages)[-2:] == messages[-2:]


def test_unusual_responses_items_are_not_lost_silently(shrink):
    odd = [
        {"type": "compaction", "encrypted_content": "e" * 400},
        {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": log("patch", 200)},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Done."},
        {"type": "hologram", "frames": log("frames", 200)},
    ]
    output = shrink([*responses([TASK]), *odd, *responses(LONG)])
    assert odd[0] in output
    assert [item.get("call_id") for item in output].count("c") in (0, 2)
    assert all(row["tokens_before"] and row["reason"] for row in load("rows.jsonl")[1:5])
    assert any("left out]" in text or "left out;" in text for text in MARKER.findall(json.dumps(output)))


def test_the_child_of_a_dropped_record_is_relinked(shrink):
    records = claude_code([TASK, *LONG])
    output = shrink(records, 600)
    assert len(output) < len(records)
    assert [record["parentUuid"] for record in output] == [None, *(record["uuid"] for record in output[:-1])]


def test_tool_output_in_the_users_role_is_not_pinned(shrink):
    turns = [Say("user", REQUEST)]
    for n in range(20):
        output = f"<returncode>0</returncode>\n<output>\n{log(f'p{n}', 40)}\n</output>"
        turns += [Say("assistant", f"```bash\nmake p{n}\n```"), Say("user", output)]
    assert REQUEST in text_of(shrink(chat(turns)))
    assert [row["segment_id"] for row in load("rows.jsonl") if row["kind"] == "user"] == ["s1"]


@every_list
def test_one_more_step_extends_a_stable_output(spell):
    first = Compactor(4000)(spell([TASK, *LONG]))
    second = Compactor(4000)(spell([TASK, *LONG, Work([("ls", "ok")])]))
    assert second.messages[:-2] == first.messages


def test_an_argument_that_ends_in_a_line_end_is_listed_whole(shrink):
    messages = anthropic([TASK, *LONG])
    messages[-2]["content"][0]["input"] = {"command": "make\n", "description": "Build"}
    shrink(messages)
    assert load("rows.jsonl")[-2]["lines_kept"] == [[1, 3]]


def test_a_cut_keeps_the_escapes_of_json_output(shrink):
    result = json.dumps({"body": log("<b>", 900)}).replace("<", "\\u003c")
    output = shrink(chat([TASK, Work([("gh api", result)])]))[-1]["content"]
    assert all(stretch.strip() in result.replace('": "', '":"') for stretch in MARKER.split(output))


def test_a_bare_output_that_lost_every_call_finds_its_original(acmctl):
    save("in.jsonl", anthropic([TASK, *LONG, Say("assistant", "Done."), Say("user", REQUEST)]))
    acmctl("compact", "in.jsonl", "-b", 100, "--bare", "-o", "out.jsonl")
    assert not ids_of(load("out.jsonl"), "call")
    again = acmctl("compact", "out.jsonl", "--original", "in.jsonl", "-b", 3000, "--bare")
    assert again.rows == acmctl("compact", "in.jsonl", "-b", 3000, "--bare").rows


def test_lineage_does_not_call_a_log_with_errors_a_failed_command(acmctl):
    acmctl("compact", SAMPLES / "coding_run.jsonl", "-b", "8k", "--lineage", "rows.jsonl")
    reasons = {row["segment_id"]: row["reason"] for row in load("rows.jsonl")}
    assert (reasons["s9"], reasons["s10"]) == ("needed beside s10", "errors in a log")
