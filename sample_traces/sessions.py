"""Four short sessions of one project, weeks apart. The third overturns what the first decided."""

from story import Story


def choosing_a_cache() -> Story:
    story = Story()
    story.user("Every invoice fetches the exchange rates again. Cache them in Redis, so the workers share them.")
    story.bash("pytest -q", "114 passed in 4.81s")
    story.say("The rates cache is in Redis now, with a one-hour expiry.")
    return story


def numbering_credit_notes() -> Story:
    story = Story()
    story.user("Can credit notes share the invoices' number sequence?")
    story.say("They can, but a voided credit note would leave what looks like a missing invoice.")
    story.user("Then give them their own, starting with CN. The auditors flag every gap.")
    story.bash("pytest -q", "119 passed in 5.02s")
    story.say("Credit notes now run from CN-2025-0001, with a counter for each account.")
    return story


def replacing_the_cache() -> Story:
    story = Story()
    story.user("Change of plan for the rates cache. We go with SQLite, because ops will not run Redis.")
    story.bash("pytest -q", "121 passed in 5.10s")
    story.say("The rates cache is now a SQLite file on the shared volume, and Redis is gone.")
    return story


def fixing_reminders() -> Story:
    story = Story()
    story.user("A customer in Seoul got a payment reminder at 3 a.m. Find out why.")
    story.bash("grep -n 'hour=' billing/dunning.py", "41:    send_at = due.replace(hour=18, tzinfo=UTC)")
    story.say("Reminders go out at 18:00 UTC for everyone. Shall I send them at 9:00 in the account's time zone?")
    story.user("Yes. From now on, never send a customer mail outside their office hours.")
    story.bash("pytest -q", "124 passed in 5.23s")
    story.say("Reminders now wait for the account's local morning.")
    return story


BY_DAY = {0: choosing_a_cache, 7: numbering_credit_notes, 22: replacing_the_cache, 29: fixing_reminders}
