"""Each row of the table has a case that passes with it and fails without it.

To add a tier, write a function that returns True if its text was kept, and name the tier in `@guards`.
"""

import json

import pytest

import acmctl
from acmctl.base.errors import BudgetError
from acmctl.compaction.planning import table
from acmctl.compaction.tiers import Tier
from tests.builders import Say, Work, anthropic, chat, steps
from tests.compaction.planning.sessions import ASK, DONE, amid, busy, call, holds, prose, sent, talk

TABLES = {name: rows for name, rows in vars(table).items() if isinstance(rows, list) and isinstance(rows[0], Tier)}
ROWS = {}
"""Each row's table and place, by its function's name. A later row of the same function has "again" after the name."""
for title, rows in TABLES.items():
    for place, row in enumerate(rows):
        name = row.candidates.__name__
        while name in ROWS:
            name += " again"
        ROWS[name] = title, place
CASES = {}


def guards(name):
    return lambda case: CASES.setdefault(name, case)


@guards("required")
def tool_schemas_count_against_the_budget():
    tools = [{"name": "export", "description": prose("exports", 30), "input_schema": {}}]
    try:
        acmctl.compact(chat([ASK, *steps(3)]), 300, tools=tools)
    except (BudgetError, RuntimeError) as error:
        return isinstance(error, BudgetError)
    return False


@guards("newest_calls")
def the_newest_call_stays_beside_long_system_text():
    command = "export " + " ".join(f"table{n}" for n in range(25))
    return command in sent([Say("system", prose("conduct", 50)), ASK, *steps(2), Work([(command, "ok")])], 1010)


@guards("request")
def a_long_request_keeps_its_ends_beside_system_text():
    request = Say("user", f"{prose('the export', 200)}\nAnd send it to Lisbon.")
    output = sent([Say("system", prose("conduct", 90)), request, *steps(2)], 2000)
    return output.count("of the export") > 35 and "Lisbon" in output


@guards("whole_system_text")
def system_text_that_fits_stays_whole():
    system = prose("conduct", 45)
    return holds(system, sent([Say("system", system), ASK, *steps(3)], 1000))


@guards("system_text")
def system_text_that_cannot_fit_keeps_its_rules():
    system = Say("system", amid("You must answer in French.", lines=100))
    return "must answer in French" in sent([system, ASK, *busy()], 1500)


@guards("whole_request")
def a_request_that_fits_stays_whole():
    request = prose("the export", 70)
    return holds(request, sent([Say("user", request), *steps(3, 200)], 1500))


@guards("in_force")
def the_current_mode_stays():
    mode = Say("user", "<system-reminder>\nPlan mode is active. Leave all as it is.\n</system-reminder>")
    return "Leave all as it is" in sent([ASK, *steps(2), mode, *busy()], 1500)


@guards("standing_rules")
def the_rules_of_the_working_directory_stay():
    rules = Say("user", "# AGENTS.md instructions for /srv/shop\n\n" + prose("whole cents", 10))
    return holds(prose("whole cents", 10), sent([rules, ASK, *busy()], 2500))


@guards("question")
def the_reply_that_a_short_request_answers_stays_whole():
    reply = prose("the plan", 50) + "\nShall I go on?"
    return holds(reply, sent([ASK, Say("assistant", reply), Say("user", "yes"), *steps(3, 200)], 1300))


@guards("whole_newest_step")
def a_newest_step_that_fits_stays_whole():
    return holds(prose("rain", 60), sent([ASK, *busy(), Work([("report", prose("rain", 60))])], 1400))


@guards("newest_step")
def a_newest_step_that_cannot_fit_keeps_its_end():
    output = prose("rain", 300) + "\nand so it ends"
    return "and so it ends" in sent([*talk(), ASK, *busy(), Work([("report", output)])], 1400)


@guards("ledger_evidence")
def the_evidence_of_an_active_entry_stays():
    fact = "the exports go to the cold bucket"
    ledger = acmctl.Ledger("ledger.jsonl")
    ledger.add("exports.place", fact)
    return fact in sent([ASK, Work([("report", amid(fact))]), *busy()], 1000, ledger=ledger)


@guards("open_calls")
def a_call_that_the_provider_holds_open_stays():
    started = call("read_film", {"what": prose("scenes", 8)}, {"content": "started", "status": "running"}, "job")
    return "of scenes" in sent([*anthropic([ASK]), *started, *anthropic(busy())], 1000, list)


@guards("briefing")
def a_document_that_the_user_named_stays():
    read = Work([("cat SPEC.md", prose("the format", 12))])
    return holds(prose("the format", 12), sent([Say("user", "Build what SPEC.md says."), read, *busy(60)], 2000))


@guards("boilerplate")
def a_stock_prompt_keeps_its_opening():
    stock = Say("system", "You are Codex, a coding agent.\n" + prose("conduct", 200))
    return "You are Codex" in sent([stock, ASK, *busy()], 2000)


@guards("users_words")
def what_the_user_typed_earlier_stays():
    output = sent([*talk(8, 40), Say("user", prose("more", 5)), *busy()], 2200)
    return all(f"Tell me about topic {n}." in output for n in range(8))


@guards("focus")
def what_matches_the_focus_stays():
    return "walrus" in sent([ASK, Work([("report", amid("the walrus sleeps"))]), *busy()], 1000, focus="walrus")


@guards("summaries")
def a_harness_summary_stays():
    summary = "This session is being continued from a previous conversation.\n" + prose("the past", 15)
    return holds(summary, sent([Say("user", summary), ASK, *busy()], 1500))


@guards("state_of_work")
def the_open_plan_stays():
    plan = call(
        "TodoWrite", {"todos": [{"content": "paint the fence", "status": "pending"}]}, {"content": "ok"}, "todo"
    )
    return "paint the fence" in sent([*anthropic([ASK]), *plan, *anthropic(busy())], 1000, list)


@guards("records")
def the_records_that_were_looked_up_stay_before_the_talk():
    seats = [{"id": f"SEAT{n}", "place": "by the aisle", "price": 40 + n} for n in range(20)]
    found = call("list_seats", {}, {"content": json.dumps(seats)}, "list")
    later = [Say("assistant", prose("the offer", 150)), Say("user", prose("more", 5))]
    return sent([*anthropic([ASK]), *found, *anthropic(later)], 1000, list).count("by the aisle") == 20


@guards("customers_words")
def a_promise_after_an_action_stays_before_the_records():
    seats = [{"id": f"SEAT{n}", "place": "by the aisle", "price": 40 + n} for n in range(80)]
    found = call("list_seats", {}, {"content": json.dumps(seats)}, "list")
    refunded = call("refund_ticket", {}, {"content": "done"}, "refund")
    told = f"{prose('the refund', 2)}\n{prose('the bank', 2)} We will text you when it arrives.\n{prose('thanks', 2)}"
    later = [Say("assistant", told), Say("user", prose("more", 5))]
    return "We will text you" in sent([*anthropic([ASK]), *found, *refunded, *anthropic(later)], 600, list)


@guards("dialogue")
def the_last_answer_comes_before_the_work():
    answer = prose("the cause", 30)
    request = Say("user", prose("what comes next", 5))
    return holds(answer, sent([ASK, Say("assistant", answer), request, *busy()], 1300))


@guards("actions")
def a_refund_stays():
    refund = call("issue_refund", {"order": "seven"}, {"content": "the money is on its way"}, "refund")
    return "the money is on its way" in sent([*anthropic([ASK]), *refund, *anthropic(busy())], 1000, list)


@guards("publishing_commands")
def a_push_stays():
    return "all is up to date" in sent(
        [ASK, Work([("git push origin trunk", "all is up to date\n" + prose("the remote", 3))]), *busy()], 1000
    )


@guards("rules")
def a_rule_of_a_rules_file_stays():
    read = Work([("cat AGENTS.md", amid("You must sign each commit."))])
    return "must sign each commit" in sent([ASK, read, *busy()], 1500)


@guards("recent_images")
def a_recent_image_stays():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/screen.png"}}
    shot = call("screenshot", {}, {"content": [image]}, "shot")
    return "screen.png" in sent([*anthropic([ASK, *busy(60)]), *shot, *anthropic([*busy(60), DONE])[-2:]], 8000, list)


@guards("newest_steps")
def the_steps_before_the_newest_stay():
    return holds(prose("rain", 8), sent([ASK, *busy(), Work([("report", prose("rain", 8))]), DONE], 1500))


@guards("work")
def the_work_comes_before_old_talk():
    return sent([*talk(12, 200), ASK, *busy(300)], 8000).count("touch job_") > 10


@guards("rest_of_dialogue")
def old_replies_stay_where_there_is_room():
    return holds(
        prose("the cause", 80)[-900:],
        sent([ASK, Say("assistant", prose("the cause", 80)), *talk(12, 1), ASK, *busy(200)], 12_000),
    )


@guards("work again")
def the_work_gets_the_room_that_the_dialogue_leaves():
    needed = sent([ASK, *busy(), *[Work([("report", prose(f"day {n}", 20))]) for n in range(20)]], 4000)
    return needed.count("of day") < 45


@guards("newest_steps again")
def spare_room_in_stable_mode_goes_to_whole_steps():
    turns = [ASK, *(Work([("report", prose(f"day {n}", 3))]) for n in range(150))]
    rows = acmctl.Compactor(6000)(chat(turns)).lineage
    return sum(row["kind"] == "result" and row["reason"] == "one of the newest steps" for row in rows) > 5


@guards("leftovers")
def a_large_budget_keeps_text_of_no_known_worth():
    turns = [
        ASK,
        *(Work([("report", prose(f"day {n}", 20))]) for n in range(20)),
        Work([("report", prose("all", 400))]),
        DONE,
    ]
    return acmctl.compact(chat(turns), 5000).tokens > 4500


@guards("newest_steps again again")
def the_window_holds_the_newest_steps():
    return "touch job_27.py" in sent([ASK, *busy()], 1500, policy="window")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ROWS)
def test_each_tier_keeps_what_would_be_lost_without_it(name, monkeypatch):
    assert name in CASES, f"no case guards the tier {name!r}. Add one above, with @guards."
    assert CASES[name]()
    title, place = ROWS[name]
    monkeypatch.setattr(table, title, TABLES[title][:place] + TABLES[title][place + 1 :])
    assert not CASES[name](), "the case passes without its tier, so it guards nothing"
