"""Every item and block that the providers define has a rule, and compaction follows it."""

import base64
import io
import json
from typing import get_args

import pytest
from pypdf import PdfWriter
from typing_extensions import get_type_hints, is_typeddict

from acmctl import Compactor, compact
from acmctl.signals.reading import from_values
from acmctl.trace.formats import catalog
from acmctl.trace.formats.media import OPENAI_IMAGE, PDF_PAGE
from acmctl.trace.formats.requests import equal_without_marks
from tests.builders import Say, anthropic, chat, log, responses, steps

ASK = {"role": "user", "content": "Fix the parser."}
CODEX_ITEMS = """message reasoning agent_message additional_tools local_shell_call function_call function_call_output
tool_search_call tool_search_output custom_tool_call custom_tool_call_output web_search_call image_generation_call
compaction compaction_summary context_compaction compaction_trigger configuration_update""".split()  # noqa: SIM905
"""The variants of `ResponseItem` in Codex's protocol crate."""


def types_in(hint, seen):
    """The types of a union's members, and of the blocks that they hold."""
    if not is_typeddict(hint):
        return {name for member in get_args(hint) for name in types_in(member, seen)}
    if hint in seen:
        return set()
    seen.add(hint)
    fields = get_type_hints(hint)
    own = {name for one in get_args(fields.get("type")) for name in get_args(one) or [one] if isinstance(name, str)}
    if own & (catalog.SERVER_RESULTS | {"video_metadata_call_output", "video_read_call_output"}):
        return own  # what these hold is never taken apart
    return own.union(*(types_in(fields.get(key), seen) for key in ("content", "output", "tool_calls")))


def test_every_type_of_the_sdks_and_of_codex_has_a_rule():
    from anthropic.types import MessageParam
    from anthropic.types.beta import BetaMessageParam
    from openai.types.beta import BetaResponseInputItemParam
    from openai.types.chat import ChatCompletionMessageParam
    from openai.types.responses import ResponseInputItemParam

    unions = MessageParam, BetaMessageParam, ResponseInputItemParam, BetaResponseInputItemParam
    found = [types_in(union, set()) for union in (*unions, ChatCompletionMessageParam)]
    assert all(len(types) > 5 for types in found)
    assert set(CODEX_ITEMS).union(*found) - catalog.KNOWN == set()


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def use(key, tool="bash", **more):
    return {"type": "tool_use", "id": key, "name": tool, "input": {}, **more}


def result(key, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": key, "content": content, **more}


def messages(history, **more):
    return {"model": "claude-opus-4-6", "system": "Be brief.", "messages": history, **more}


def items(history):
    return {"model": "gpt-5", "input": history}


@pytest.fixture(params=[[], ["--stable"]], ids=["whole", "stable"])
def cut(acmctl, tmp_path, request):
    """Compacts a request body, has the output verified, and returns the run with the output as `out`."""

    def run(body, budget=2500):
        (tmp_path / "in.json").write_text(json.dumps(body))
        done = acmctl("compact", "in.json", "-b", budget, "-o", "out.json", *request.param)
        assert done.code == 0, done.err
        verified = acmctl("verify", "out.json", "--original", "in.json", "-b", budget)
        assert verified.code == 0, verified.out + verified.err
        done.out = json.dumps(json.loads((tmp_path / "out.json").read_text()))
        return done

    return run


def holds(done, value):
    return json.dumps(value)[1:-1] in done.out


@pytest.mark.parametrize(
    "kind",
    ["additional_tools", "configuration_update", "mcp_list_tools", "reasoning_deadline", "item_reference", "hologram"],
)
def test_a_directive_or_unknown_item_stays_whole(cut, kind):
    item = {"type": kind, "role": "developer", "tools": [{"name": "shell", "description": log("shell", 20)}]}
    done = cut(items([item, ASK, item | {"id": "second"}, *responses(steps(12))]))
    assert done.out.count(json.dumps(item)[1:-1]) == 2 and "[acm " in done.out
    assert done.err.count("'hologram' is a type") == (kind == "hologram")


@pytest.mark.parametrize("spell", [chat, anthropic, responses])
def test_an_unknown_block_stays_whole_in_messages(spell):
    block = {"type": "hologram", "text": log("hologram", 30)}
    done = compact([user(block), *spell([Say("assistant", "Seen."), Say("user", "Go on."), *steps(12)])], 2500)
    assert done.messages[0] == user(block) and sum("'hologram'" in warning for warning in done.warnings) == 1


def test_a_result_with_an_unknown_block_stays_whole(cut):
    answer = result("a", [{"type": "hologram", "data": log("hologram", 30)}])
    assert holds(cut(messages([ASK, assistant(use("a")), user(answer), *anthropic(steps(12))])), answer)


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": "deploy"}}]},
        {"output_config": {"effort": "low"}},
    ],
)
def test_a_directive_in_a_system_message_stays(cut, fields):
    work = anthropic(steps(12))
    assert holds(cut(messages([ASK, *work[:4], {"role": "system", **fields}, *work[4:]])), fields)


def test_a_failed_compaction_does_not_replace_the_summary(cut):
    summary = {"type": "compaction", "content": log("summary", 40)}
    failed = {"type": "compaction", "content": None}
    history = [ASK, assistant(summary), user(text("Go on.")), assistant(failed), user(text("More."))]
    assert holds(cut(messages([*history, *anthropic(steps(12))])), summary)


SEARCH = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {"query": "dates"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srv", "content": []}
LATE = {
    "server result": (
        [assistant(SEARCH, use("a")), user(result("a", log("a", 300)))],
        [assistant(FOUND, use("b")), user(result("b", log("b", 300)))],
        '"srv"',
        2,
    ),
    "running result": (
        [assistant(use("job")), user(result("job", "started", status="running")), *anthropic(steps(12))],
        [assistant(use("w", "wait")), user(result("w"), result("job", "Error 2", status="failed"))],
        '"job"',
        3,
    ),
}


@pytest.mark.parametrize("name", LATE)
def test_a_late_result_keeps_its_call(cut, name):
    early, late, key, mentions = LATE[name]
    done = cut(messages([ASK, *early, *late]))
    assert done.out.count(key) == mentions and "the input has" not in done.err


@pytest.mark.parametrize("said", ["started", ""])
def test_a_call_stays_for_as_long_as_it_runs(cut, acmctl, said):
    early = [ASK, assistant(use("job", input={"command": "make site"})), user(result("job", said, status="running"))]
    assert cut(messages([*early, *anthropic(steps(30))])).out.count('"job"') == 2
    assert "`make site`" in acmctl("checkpoint", "in.json").out.partition("no end reported\n")[2].split("\n")[0]
    cut(messages([*early, *LATE["running result"][1], *anthropic(steps(30))]))
    assert "no end reported" not in acmctl("checkpoint", "in.json").out


@pytest.mark.parametrize("name", LATE)
@pytest.mark.parametrize("half", [0, 1])
def test_verify_flags_either_half_alone(acmctl, tmp_path, name, half):
    (tmp_path / "in.json").write_text(json.dumps(messages([ASK, *LATE[name][0], *LATE[name][1]])))
    (tmp_path / "out.json").write_text(json.dumps(messages([ASK, *LATE[name][half]])))
    done = acmctl("verify", "out.json", "--original", "in.json", "-b", "1m")
    assert done.code == 1 and ["without all that names it", "a result without its call"][half] in done.out


def test_a_server_call_stays_without_the_thinking_that_a_cut_voids(cut):
    thinking = {"type": "thinking", "thinking": "Search first.", "signature": "sig"}
    history = [
        ASK,
        *anthropic(steps(12)),
        assistant(thinking, SEARCH, FOUND, use("a")),
        user(result("a", log("a", 300))),
    ]
    done = cut(messages(history, model="claude-opus-5"))
    assert holds(done, FOUND) and not holds(done, thinking)


def running_program(calls):
    history = [ASK, {"type": "program", "call_id": "p", "code": "run()", "fingerprint": "f"}]
    return history + [item | {"caller": {"type": "program", "caller_id": "p"}} for item in responses(steps(calls))]


def test_a_running_program_keeps_all_its_calls(cut):
    done = cut(items(running_program(12)))
    assert done.out.count('"caller_id"') == 24 and '"fingerprint"' in done.out and "the input has" not in done.err


def test_a_running_program_that_cannot_fit_is_refused(acmctl):
    done = acmctl("compact", "-b", "600", stdin=json.dumps(items(running_program(40))))
    assert done.code and "smallest budget" in done.err


def test_built_in_tools_pair():
    history = [
        {"type": "local_shell_call", "id": "item", "call_id": "a", "action": {}},
        {"type": "local_shell_call_output", "id": "a", "output": "ok"},
        {"type": "tool_search_call", "execution": "server", "arguments": {}},
        {"type": "tool_search_output", "execution": "server", "tools": []},
        {"type": "mcp_approval_request", "id": "b"},
        {"type": "mcp_approval_response", "approval_request_id": "b", "approve": True},
        {"type": "mcp_call", "id": "c", "approval_request_id": "b", "output": "ok"},
    ]
    segments = from_values([items(history)], "t").segments
    assert [segment.partner for segment in segments[0:6:2]] == segments[1:6:2] and segments[6].caller is segments[4]


def test_a_deferred_tool_costs_nothing_until_it_is_loaded():
    tools = [{"name": f"t{n}", "description": log("tool", 40), "defer_loading": True} for n in range(50)]
    search = [ASK, assistant(use("a", "search"))]
    unloaded = compact([*search, user(result("a"))], 2500, tools=tools)
    loaded = compact([*search, user(result("a", [{"type": "tool_reference", "tool_name": "t1"}]))], 2500, tools=tools)
    assert unloaded.tokens < 200 and 400 < loaded.tokens - unloaded.tokens < 700


def pdf(pages, padding=0):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(600, 800)
    writer.add_attachment("scan", b"x" * padding)
    writer.write(file)
    return base64.b64encode(file.getvalue()).decode()


def document(data):
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


@pytest.mark.parametrize(("pages", "padding"), [(30, 0), (1, 500_000)])
def test_a_pdf_is_priced_by_its_pages(pages, padding):
    data = pdf(pages, padding)
    fetched = {"type": "web_fetch_tool_result", "tool_use_id": "srv", "content": {"content": document(data)}}
    for history in (
        [user(document(data))],
        [user({"type": "input_file", "file_data": f"data:application/pdf;base64,{data}"})],
        [user({"type": "file", "file": {"file_data": f"data:application/pdf;base64,{data}"}})],
        [ASK, assistant(SEARCH, fetched)],
    ):
        done = compact(history, 1_000_000)
        assert 0 < done.tokens - pages * PDF_PAGE < 200 and not done.warnings


@pytest.mark.parametrize(
    "block", [{"type": "document", "source": {"type": "file", "file_id": "f"}}, document("JVBERi0x")]
)
def test_a_pdf_that_cannot_be_seen_gives_a_warning(cut, block):
    assert "pages cannot be counted" in cut(messages([user(block, text("Summarise."))])).err


def test_dropping_the_attachment_of_the_request_gives_a_warning(cut):
    assert "attached to the current request" in cut(messages([user(document(pdf(30)), text("Summarise."))])).err


def test_a_generated_image_is_priced_as_an_image():
    image = {"type": "image_generation_call", "id": "a", "result": "Zm94" * 50_000}
    assert 0 < compact([*responses([Say("user", "Draw a fox.")]), image], 2500).tokens - OPENAI_IMAGE < 100


def test_a_continued_thread_is_unchanged(cut):
    answer = result("earlier", log("a", 400))
    done = cut(messages([user(answer)], thread={"type": "continue", "previous_message_id": "m"}))
    assert holds(done, answer) and "provider's server" in done.err and "the input has" not in done.err


REPORT = log("report", 400)
READ = user({"type": "document", "source": {"type": "text", "data": REPORT}}, text("What does it say?"))


def citing(source, start):
    place = {"document_index": 0, "start_char_index": start, "end_char_index": start + 50}
    citation = {"type": "char_location", "cited_text": source[start : start + 50], **place}
    return assistant(text("It says to merge.", citations=[citation]))


@pytest.mark.parametrize("budget", [2500, 50_000])
def test_no_citation_points_into_a_document_that_was_cut(cut, budget):
    done = cut(messages([READ, citing(REPORT, 15_000), user(text("Why?"))]), budget)
    assert "It says to merge." in done.out and ("cited_text" in done.out) == (budget > 2500)


def test_a_citation_of_the_document_as_it_was_sent_stays():
    for of_original in (False, True):
        compactor = Compactor(2500)
        sent = compactor([READ]).messages[0]["content"][0]["source"]["data"]
        reply = citing(REPORT, 15_000) if of_original else citing(sent, len(sent) - 60)
        assert (compactor([READ, reply, user(text("Why?"))]).messages[1] == reply) != of_original


@pytest.mark.parametrize(("spell", "kind"), [(chat, "text"), (responses, "input_text")])
def test_a_cache_breakpoint_that_moves_changes_nothing_else(spell, kind):
    history, marked, plain = [ASK, *spell(steps(10))], Compactor(2500), Compactor(2500)
    for end in range(1, len(history) + 1, 2):
        last = history[end - 1]
        key = "output" if "output" in last else "content"
        block = {"type": kind, "text": last[key], "prompt_cache_breakpoint": {"mode": "explicit"}}
        assert equal_without_marks(last, last | {key: [block]})
        assert equal_without_marks(
            marked([*history[: end - 1], last | {key: [block]}]).messages, plain(history[:end]).messages
        )


@pytest.mark.parametrize(
    ("spell", "kind", "key"),
    [(chat, "text", "messages"), (responses, "input_text", "input")],
    ids=["chat", "responses"],
)
def test_the_breakpoint_of_a_dropped_block_moves_to_the_block_before_it(cut, spell, kind, key):
    mark, history = {"prompt_cache_breakpoint": {"mode": "explicit"}}, spell(steps(90))
    field = "output" if "output" in history[5] else "content"
    history[5][field] = [{"type": kind, "text": history[5][field], **mark}]
    out = cut({"model": "gpt-5", key: [user({"type": kind, "text": "Fix the parser."}), *history]}).out
    assert out.count("prompt_cache_breakpoint") == 1
    assert json.loads(out)[key][0]["content"][0].items() >= mark.items()
