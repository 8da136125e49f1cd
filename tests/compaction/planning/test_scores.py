"""Each part of a score has a case that passes with it and fails without it."""

import re
from math import inf

import pytest

import acmctl
from acmctl.compaction.planning import candidates, scores
from tests.builders import Say, Work, chat, steps
from tests.compaction.planning.sessions import ASK, DONE, amid, busy, code, holds, prose, sent

CASES = []


def fails_when(*removals):
    """Each removal takes pytest's `monkeypatch`, and takes one part out."""
    return lambda case: CASES.extend(pytest.param(case, removal, id=case.__name__) for removal in removals)


def set_to(name, value):
    return lambda patch: patch.setattr(scores, name, value)


def worthless(part):
    return lambda patch: patch.setitem(scores.DIALOGUE_WEIGHTS, part, 0)


def without(feature):
    whole = scores.WorkScore.__call__

    def rest(self, chunk):
        return {reason: worth * (reason != feature) for reason, worth in whole(self, chunk).items()}

    return lambda patch: patch.setattr(scores.WorkScore, "__call__", rest)


def by_recency(patch):
    patch.setattr(
        candidates, "WorkScore", lambda context: lambda chunk: {"": context.fade(chunk.segment) * chunk.tokens}
    )


def reports(count=12):
    """Work that only recency would keep."""
    return [Work([("report", prose(f"day {n}", 20))]) for n in range(count)]


def remarks(count):
    """Steps whose commentary says little."""
    said = "That looks right, so I will take a look at the next one."
    return [Work([("report", prose(f"day {n}", 40))], said) for n in range(count)]


def results_that_are_only_markers(messages):
    return [m for m in messages if m["role"] == "tool" and not re.sub(r"\[acm [^\]]*\]", "", m["content"]).strip()]


@fails_when(without("names in use"), by_recency)
def the_line_that_shows_a_name_stays():
    return "load_rates" in sent([ASK, Work([("report", amid("it is done by load_rates"))]), *reports()], 1000)


@fails_when(without("code being worked on"), by_recency)
def the_file_that_was_read_stays():
    return "weigh(apples, 15)" in sent([ASK, Work([("cat pay.py", code("apples", 30))]), *reports()], 1000)


@fails_when(without("an attempt that failed"), by_recency)
def the_error_of_an_attempt_that_was_mended_stays():
    failed = Work([("make", amid("error: the linker ran out of memory") + "\nExit code 2")])
    return "ran out of memory" in sent([ASK, failed, Work([("make", "Exit code 0")]), *reports()], 1000)


@fails_when(without("ids, statuses and amounts"), by_recency)
def an_amount_stays():
    return "balance: $40" in sent([ASK, Work([("report", amid("balance: $40"))]), *reports()], 1000)


@fails_when(lambda patch: patch.setattr(scores.WorkScore, "_forget_what_is_kept", lambda self: None))
def a_name_that_is_kept_makes_room_for_others():
    again = [Work([("report", f"{prose(f'day {n}', 3)} by load_rates")]) for n in range(40)]
    return "save_rates" in sent([ASK, Work([("report", amid("it is done by save_rates"))]), *again], 1000)


@fails_when(set_to("_FIRST_TEXT_WEIGHT", 0))
def a_call_that_stays_for_its_commentary_shows_some_of_its_result():
    found = Work([("report", prose("rain", 20))], prose("what I found", 4))
    return "of rain" in sent([ASK, found, *reports()], 1500)


@fails_when(set_to("_EMPTY_CALL_PENALTY", 0))
def few_calls_stay_only_for_a_passing_remark():
    messages = acmctl.compact(chat([ASK, *remarks(150), *busy(60)]), 8000).messages
    return len(results_that_are_only_markers(messages)) < 0.1 * sum(m["role"] == "tool" for m in messages)


@fails_when(set_to("_HALF_VALUE_EXCERPTS", inf))
def a_file_is_shown_with_few_holes():
    parts = (f"def step_{n}():\n{code(f'pears {n}', 24)}" for n in range(25))
    uses = Work([("echo " + " ".join(f"step_{n}" for n in range(25)) + " " + prose("padding", 200), "ok")])
    output = sent([ASK, Work([("cat pay.py", "\n".join(parts))]), uses, DONE], 3000)
    return 0 < output.count("[acm s3:") <= 8


@fails_when(worthless(scores.DialoguePart.REPLY))
def a_reply_that_closed_a_turn_stays():
    return holds(
        prose("the cause", 20),
        sent([ASK, Say("assistant", prose("the cause", 20)), Say("user", prose("more", 5)), *busy()], 1300),
    )


@fails_when(worthless(scores.DialoguePart.COMMENTARY))
def commentary_that_tells_a_finding_stays():
    return holds(prose("the cause", 4), sent([ASK, Work([("true", "ok")], prose("the cause", 4)), *busy()], 1000))


@fails_when(worthless(scores.DialoguePart.PASTED_TEXT))
def the_middle_of_a_pasted_text_stays():
    turns = [Say("user", prose("the paste", 150)), Say("assistant", "Noted."), Say("user", prose("more", 5)), *busy(60)]
    return "of the paste there is a further remark, which is number 20 " in sent(turns, 3000)


@fails_when(set_to("_AGE_EXPONENT", 0))
def the_newer_of_two_replies_keeps_more():
    asks = Say("user", prose("more", 5))
    output = sent(
        [ASK, Say("assistant", prose("old", 80)), asks, Say("assistant", prose("new", 80)), asks, *busy()], 2000
    )
    return output.count("of new") > 2 * output.count("of old")


@fails_when(set_to("_FRESH_STEPS", inf))
def the_newer_of_two_comments_keeps_more():
    old, new = (Work([("true", "ok")], prose(age, 60)) for age in ("old", "new"))
    output = sent([ASK, old, *steps(100, 5), new, *busy(10)], 1500)
    return output.count("of new") > 2 * output.count("of old")


@fails_when(set_to("_HALF_VALUE_OFFSET", inf))
def the_start_of_an_older_reply_comes_before_the_middle_of_a_newer():
    asks = Say("user", prose("more", 5))
    output = sent(
        [ASK, Say("assistant", prose("old", 200)), asks, Say("assistant", prose("new", 200)), asks, *busy()], 3000
    )
    return output.count("of old") > 10


@fails_when(set_to("_CODE_WEIGHT", 1))
def the_words_of_a_reply_come_before_its_code():
    opening = "Here is what I changed, and below it the reasons for that change."
    reply = f"{opening}\n```\n{code('plums', 25)}\n```\n{prose('why', 30)}"
    return holds(prose("why", 30), sent([ASK, Say("assistant", reply), Say("user", prose("more", 5)), *busy()], 1300))


@fails_when(set_to("_ANNOUNCEMENT_TOKENS", 0))
def commentary_that_only_announces_a_call_goes():
    announced = [step._replace(text="Now the next file.") for step in busy()]
    return sent([ASK, *announced], 2500).count("Now the next file") < 5


@fails_when(set_to("_ERROR_WORD", re.compile("(?!)")))
def an_alarm_in_a_long_request_stays():
    return "FATAL" in sent([Say("user", amid("FATAL the disk is full", lines=200)), *steps(3)], 1000)


@fails_when(set_to("is_firm", lambda text: False))
def a_rule_in_a_long_request_stays():
    return "Never delete" in sent([Say("user", amid("Never delete a backup.", lines=200)), *steps(3)], 1000)


@fails_when(lambda patch: patch.setattr(candidates, "excerpt_score", lambda context, chunk: {"": chunk.tokens}))
def both_ends_of_a_long_result_stay():
    output = sent([ASK, *busy(), Work([("report", prose("rain", 400))])], 1400)
    return "number 3 here" in output and "number 396 here" in output


@pytest.mark.parametrize(("case", "removal"), CASES)
def test_each_part_of_a_score_keeps_what_would_be_lost_without_it(case, removal, monkeypatch):
    assert case()
    removal(monkeypatch)
    assert not case(), "the case passes without its part, so it guards nothing"


@pytest.mark.parametrize("budget", range(300, 1100, 100))
def test_a_table_is_never_shown_as_its_heading_alone(budget):
    rows = "\n".join(f"| region {n} | {n * 37} orders | late by {n} days |" for n in range(15))
    heading = "## Orders\n\n| Region | Orders | Delay |\n|---|---|---|"
    reply = f"{prose('the week', 8)}\n\n{heading}\n{rows}\n\n{prose('next', 20)}"
    output = sent([ASK, Say("assistant", reply), Say("user", prose("more", 5)), *busy()], budget)
    assert ("## Orders" in output) == ("| Region |" in output) == holds(rows, output)
