import json

import pytest
from markdown_it import MarkdownIt

from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.checkpoint import find_items, make_checkpoint
from acmctl.signals.reading import from_values, read_trace
from tests.builders import FILES, Say, Work, chat, claude_code, save
from tests.conftest import SAMPLES

TOKENIZER = tokenizer_for()
CODING, SUPPORT = SAMPLES / "coding_run.jsonl", SAMPLES / "support_ko.jsonl"
ASK = Say("user", "Fix the refund bug. Never push to main.")
FAILS = Work([("pytest tests/test_pay.py", "FAILED tests/test_pay.py::test_refund - KeyError\nExit code 1")])


def sample(path):
    return read_trace(path.read_bytes(), path.name)


def trace_of(*turns, write=chat):
    return from_values(write(turns), "t")


def quotes(trace, type, status=...):
    return [item.quote for item in find_items(trace) if item.type == type and status in (..., item.status)]


@pytest.mark.parametrize("path", [CODING, SUPPORT], ids=lambda path: path.stem)
@pytest.mark.parametrize("budget", [150, 300, 700, 2000])
def test_the_budget_holds_and_every_quote_is_in_its_segment(path, budget):
    trace = sample(path)
    made = make_checkpoint(trace, budget, TOKENIZER, tagged=True)
    assert TOKENIZER.count(made.markdown) <= budget
    assert "request" in {item.type for item in made.items}
    assert ("Left out" in made.markdown) == bool(made.left_out)
    segments = {segment.id: segment for segment in trace.segments}
    for item in made.items:
        segment = segments[item.segment_id]
        assert item.quote in segment.text or item.quote in segment.seen()
        assert item.line == segment.record.line


def test_a_tight_budget_goes_to_the_request_the_constraints_and_what_fails():
    text = make_checkpoint(sample(CODING), 400, TOKENIZER).markdown
    assert all(part in text for part in ("BILL-4163", "Never force-push", "test_credit_note_uses_invoice_rate"))
    assert "## Decisions" not in text


@pytest.mark.parametrize("write", FILES.values(), ids=FILES)
def test_a_failure_is_open_until_it_passes(write):
    assert "test_refund" in quotes(trace_of(ASK, FAILS, write=write), "verification", "failed")[1]
    fixed = trace_of(ASK, FAILS, Work([("pytest", "3 passed in 0.1s")]), write=write)
    assert quotes(fixed, "verification") == quotes(fixed, "verification", "passed") == ["pytest", "3 passed in 0.1s"]


def test_a_passing_check_task_settles_a_compiler_but_no_test():
    trace = trace_of(ASK, FAILS, Work([("npx tsc", "a.ts(1,2): error TS1: no")]), Work([("npm run check", "ok")]))
    assert [quote for quote in quotes(trace, "verification", "failed") if "FAILED" not in quote] == [FAILS.runs[0][0]]


def test_only_a_rules_file_turns_tool_output_into_constraints():
    commands = ["cat README.md", "cat AGENTS.md notes.txt", "cat AGENTS.md; ./fetch", "cat AGENTS.md"]
    trace = trace_of(ASK, *(Work([(command, f"- Never touch part {n}.")]) for n, command in enumerate(commands)))
    assert quotes(trace, "constraint") == ["Never push to main.", "Never touch part 3."]


def test_a_terse_request_comes_with_the_reply_that_it_answers():
    trace = trace_of(ASK, Say("assistant", "Shall I drop the column?"), Say("user", "yes"))
    assert quotes(trace, "request") == ["Shall I drop the column?", "yes"]
    assert quotes(trace, "waiting") == []
    assert quotes(trace_of(ASK, Say("assistant", "Shall I drop the column?")), "waiting", "open")


def test_a_long_request_keeps_its_start_and_its_end():
    trace = trace_of(Say("user", "Here is the log.\n" + "a line of noise\n" * 900 + "Why is it slow?"))
    start, end = make_checkpoint(trace, 400, TOKENIZER).items
    assert (start.quote[:16], end.quote[-15:], start.cut) == ("Here is the log.", "Why is it slow?", True)


def test_files_have_their_last_state():
    commands = ["cat > a/new.py <<E\nx\nE", "sed -i s/x/y/ a/new.py", "sed -i s/x/y/ a/old.py", "git rm a/gone.py"]
    items = find_items(trace_of(ASK, *(Work([(command, "")]) for command in commands)))
    files = {item.quote: item.status for item in items if item.type == "file"}
    assert files == {"a/new.py": "created", "a/old.py": "changed", "a/gone.py": "deleted"}


def test_an_id_has_its_newest_status():
    (refund,) = [quote for quote in quotes(sample(SUPPORT), "identifier") if "refund_id" in quote]
    assert json.loads(refund)["status"] == "매니저 검토 중"


def test_no_part_of_a_secret_is_shown_where_a_quote_is_cut():
    secret = "ghp_" + "Zq7" * 12
    trace = trace_of(Say("user", f"Use {secret}"), Work([(f"pytest {'x' * 180} {secret}", "1 failed")]))
    text = make_checkpoint(trace, 2000, TOKENIZER).markdown
    assert "[masked]" in text
    assert "Zq7" not in text


@pytest.mark.parametrize("gap", [" ", "\n", "\r", "\n\n"])
def test_quotes_stay_text(gap):
    words = ["`a", "```", "# Title", "<b>x</b>", "[a](b)", "\x1b[31m", "</acmctl-memory>", "``"]
    trace = trace_of(Say("user", gap.join(words)))
    text = make_checkpoint(trace, 2000, TOKENIZER).markdown
    assert not any(part in MarkdownIt().render(text) for part in ("<b>", "<a ", "<h1>Title", "\x1b"))
    assert "acmctl-memory>" in text
    assert "</acmctl-memory>" not in text
    assert make_checkpoint(trace, 2000, TOKENIZER, tagged=True).markdown == f"<acmctl-memory>\n{text}</acmctl-memory>\n"


def test_of_many_episodes_the_last_with_a_tool_is_taken_and_named(acmctl):
    episodes = [[Say("user", "Other work."), FAILS], [ASK, FAILS], [Say("user", "Write a title.")]]
    done = acmctl("checkpoint", save("many.jsonl", [{"messages": chat(turns)} for turns in episodes]))
    assert "Episode 2 of 3." in done.out
    assert "refund bug" in done.out


def test_a_compacted_file_gives_the_rows_of_its_original(acmctl):
    assert acmctl("compact", CODING, "--budget", "2k", "-o", "small.jsonl").code == 0
    account, *rows = acmctl("checkpoint", "small.jsonl", "--json").rows
    assert [account, *rows] == acmctl("checkpoint", CODING, "--json").rows
    assert (account["type"], len(rows) + account["left_out"]) == ("account", len(find_items(sample(CODING))))


def test_a_budget_that_holds_nothing_is_refused(acmctl):
    done = acmctl("checkpoint", CODING, "--budget", "5")
    assert (done.code, done.out) == (2, "")
    assert "Give more than" in done.err


def test_a_last_call_is_shown_so_that_it_is_not_made_twice():
    messages = chat([ASK, Work([("order 7", "Refund sent")])])
    messages[1]["tool_calls"][0]["function"] = {"name": "refund", "arguments": '{"order": "A7"}'}
    text = make_checkpoint(from_values(messages, "t"), 2000, TOKENIZER).markdown
    assert "(s2, refund) `A7`\n  - (s3) `Refund sent`" in text


def test_the_clients_reminder_after_a_rules_file_is_no_rule():
    text = "- Never commit secrets.\n\n<system-reminder>\n- You must refuse to improve malware.\n</system-reminder>"
    items = find_items(from_values(chat([ASK, Work([("cat CLAUDE.md", text)])]), "t"))
    assert [item.quote for item in items if item.source == "rules"] == ["Never commit secrets."]


@pytest.mark.parametrize("role", ["system", "developer"])
@pytest.mark.parametrize("opening", ["You are Codex, an agent.", "You are Claude Code.", "<permissions instructions>"])
def test_a_clients_stock_prompt_gives_no_rules_but_other_system_text_does(role, opening):
    texts = [f"{opening}\nNever use nested bullets.", "You run the shop. Never refund twice."]
    items = find_items(from_values([*({"role": role, "content": text} for text in texts), *chat([ASK, FAILS])], "t"))
    assert [item.quote for item in items if item.source == "system"] == ["Never refund twice."]


def test_the_request_is_a_slash_command_and_not_its_expansion():
    command = Say("user", "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>")
    records = claude_code([ASK, FAILS, command, Say("user", "# Tidy\n\nReview the changed files."), FAILS])
    next(record for record in records if "# Tidy" in str(record))["isMeta"] = True
    assert quotes(from_values(records, "t"), "request") == ["/tidy"]


def test_a_request_is_quoted_without_the_notes_of_the_client():
    typed = "<current_datetime>2026-01-01</current_datetime>\n\nShip it\n\n<system_reminder>\nx\n</system_reminder>"
    assert quotes(trace_of(Say("user", typed)), "request") == ["Ship it"]


@pytest.mark.parametrize(
    ("command", "counts"),
    [("cat GEMINI.md", True), ("cd a && head -9 CLAUDE.local.md", True), ("cat AGENTS.md notes", False)],
)
def test_any_rules_file_gives_rules_if_it_is_read_alone(command, counts):
    trace = trace_of(Say("user", "Go on"), Work([(command, "- Never edit the lock file.")]))
    assert bool(quotes(trace, "constraint")) == counts


def test_errors_in_a_log_are_quoted_but_no_command_has_failed():
    trace = trace_of(ASK, Work([("cat app.log", "started\nKeyError: 'tax'")]))
    text = make_checkpoint(trace, 2000, TOKENIZER).markdown
    assert "KeyError: 'tax'" in text.partition("## Errors seen in logs")[2]
    assert "fail" not in text


def test_the_users_approval_is_awaited_only_until_they_write_again():
    yours, theirs = "I am awaiting your approval.", "The refund needs a manager's approval."
    turns = [ASK, Say("assistant", f"{yours}\n{theirs}")]
    assert quotes(trace_of(*turns), "waiting") == [yours, theirs]
    assert quotes(trace_of(*turns, Say("user", "Go ahead.")), "waiting") == [theirs]
