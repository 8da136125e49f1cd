"""The long coding run, and the short one that is written in every format."""

import re
from datetime import date, timedelta

import logs
from story import ROOT, Step, Story

MONEY, NOTES, FX, LEDGER = (f"billing/{name}.py" for name in ("money", "credit_notes", "fx", "ledger"))
UNIT, INTEGRATION = "tests/unit/test_proration.py", "tests/integration/test_credit_notes.py"
ROUNDED = "    shares = [to_minor(Decimal(total.minor) * weight / whole) for weight in weights]"
LARGEST_REMAINDER = """    shares = [total.minor * weight // whole for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda i: -(total.minor * weights[i] % whole))
    for i in by_remainder[: total.minor - sum(shares)]:
        shares[i] += 1"""


def failure(story: Story, frames: list[tuple[str, str, str]], error: str, kind: str) -> str:
    """A failure as pytest reports it: the source of each frame, then the error."""
    parts = []
    for frame in frames:
        number, (*before, last) = story.frame(*frame)
        source = "".join(f"    {line}\n" for line in before) + f">   {last}\n"
        innermost = frame == frames[-1]
        parts.append(source + (f"E       {error}\n" * innermost) + f"\n{frame[0]}:{number}: {kind * innermost}")
    return ("\n" + "_ " * 40 + "\n\n").join(parts)


def run_unit_tests(story: Story, text: str, everything: bool = False) -> None:
    tests = [f"{UNIT}::{name}" for name in re.findall(r"def (test_\w+)", story.files[UNIT])]
    failures = {}
    if ROUNDED in story.files[MONEY]:
        error = "assert 999 == 1000"
        frames = [(UNIT, "test_upgrade_lines_sum_to_total", "assert")]
        failures[tests[-1]] = (failure(story, frames, error, "AssertionError"), error)
    output = logs.pytest_run(logs.unit_tests() + tests if everything else tests, failures)
    story.bash(f"pytest -v {'tests/unit' if everything else UNIT}", output, text, int(bool(failures)))


def run_credit_note_tests(story: Story, text: str) -> None:
    name = "test_credit_note_uses_invoice_rate"
    frames = [
        (INTEGRATION, name, "issue_credit_note"),
        (NOTES, "issue_credit_note", "rate_on"),
        (FX, "rate_on", "raise"),
    ]
    tests, failures = [], {}
    firsts = [date(2024, 11, 1), date(2024, 12, 1), *(date(2025, month, 1) for month in range(1, 7))]
    for day in (first - timedelta(days=1) for first in firsts):
        for currency in logs.CURRENCIES:
            tests.append(test := f"{INTEGRATION}::{name}[{day}-{currency}]")
            if day.weekday() >= 5:
                error = f"billing.fx.MissingRateError: no EUR/{currency} rate for {day}"
                report = [failure(story, frames, error, "MissingRateError"), " Captured log call ".center(80, "-")]
                failures[test] = ("\n".join([*report, logs.queries(test, 55)]), error)
    story.bash(f"pytest -v {INTEGRATION}", logs.pytest_run(tests, failures), text, 1)


def worker_log(story: Story) -> str:
    lines = ["2025-06-09T02:14:07.311Z ERROR worker finalize_invoice failed for INV-2025-08841"]
    lines.append("Traceback (most recent call last):")
    for function, marker in [("post_invoice", "assert_journal_balanced"), ("assert_journal_balanced", "raise")]:
        number, source = story.frame(LEDGER, function, marker)
        lines += [f'  File "{ROOT}/{LEDGER}", line {number}, in {function}', f"    {source[-1].strip()}"]
    lines.append("billing.ledger.LedgerImbalanceError: journal 77310 debits 1000 != credits 999")
    return "\n".join([logs.requests(110, -110_865), *lines, logs.requests(70, -110_752)])


def long_run() -> list[Step]:
    s = Story()
    s.user(
        "Please fix BILL-4127: some mid-cycle upgrades never get an invoice. It seems to hit accounts with several "
        "cost centres. Last night's log is in var/log/incident.log.\n\nNever force-push, and leave migrations/ alone."
    )
    s.read("AGENTS.md", "I'll start with the repository's rules.")
    s.bash("git status -sb", "## fix/upgrade-invoices...origin/fix/upgrade-invoices")
    tasks = ["Find the cause of BILL-4127", "Fix it and run the unit tests", "Add the changelog line"]
    s.todos(tasks, 0)
    s.bash("cat var/log/incident.log", worker_log(s))
    s.read(LEDGER, "One traceback among the requests: a journal is a cent short. I'll see what builds it.")
    s.read("billing/proration.py", "The ledger is right to refuse. The lines must add up to less than the total.")
    s.grep("split_by_weight")
    s.read(MONEY)
    s.read(UNIT)
    s.bash(f"pytest -v {UNIT}", "bash: pytest: command not found", "There is a test for exactly this.", 127)
    s.bash("pip install -r requirements.txt", logs.pip_install(1), "The dependencies are not installed yet.")
    run_unit_tests(s, "Now a baseline for the whole suite.", everything=True)
    s.edit(MONEY, "ROUND_HALF_UP", "ROUND_HALF_EVEN", "Reproduced. Half-up rounding is biased, so I'll try half-even.")
    run_unit_tests(s, "")
    s.edit(
        MONEY,
        "ROUND_HALF_EVEN",
        "ROUND_HALF_UP",
        "ROUND_HALF_EVEN did not help: a third of 1000 rounds to 333 either way. Reverting it.",
    )
    s.edit(MONEY, ROUNDED, LARGEST_REMAINDER, "I'll round down and give the spare cents to the largest remainders.")
    run_unit_tests(s, "")
    run_unit_tests(s, "That passes. Checking that nothing relied on the old shares.", everything=True)
    s.read(MONEY)
    s.bash("docker compose up -d --wait", " Container db  Healthy\n Container api  Healthy", "Next, a real replay.")
    s.bash("make replay INVOICE=INV-2025-08841", logs.requests(150, 300) + "\nINV-2025-08841 posted: 334 + 333 + 333")
    entry = "## Unreleased\n- Upgrade lines always add up to the invoice total (BILL-4127)."
    s.edit("CHANGELOG.md", "## Unreleased", entry)
    s.bash("git commit -am 'Keep every cent in a split'", "[fix/upgrade-invoices 4be19d2] Keep every cent in a split")
    s.say(
        "BILL-4127 is fixed in 4be19d2. `split_by_weight` rounded each share separately, so lines could miss the "
        "total and the ledger refused the invoice. The unit tests pass, and INV-2025-08841 posts in a replay."
        "\n\nThe other refused upgrades still have no invoice. Should I (a) replay them all now, which mails each "
        "customer at once, or (b) leave them to tonight's billing run?"
    )
    s.user("b")
    s.say("I'll leave them to tonight's run, which retries every refused invoice. Nothing was mailed.")
    s.user(
        "Thanks. Next is BILL-4163: credit notes must use the exchange rate of the original invoice, not today's. "
        "After that, check that the image still builds and that staging looks healthy."
    )
    tasks += ["BILL-4163: credit at the invoice's rate", "Build the image", "Check staging"]
    s.todos(tasks, 3)
    s.grep("rate_on")
    for path in (NOTES, FX, INTEGRATION):
        s.read(path)
    s.edit(NOTES, "amount.currency, clock.today()", "amount.currency, invoice.issued_on", "The lookup uses today.")
    run_unit_tests(s, "", everything=True)
    run_credit_note_tests(s, "The unit tests pass. Now the integration tests, which cover each month's end.")
    s.say(
        "Credit notes now use the invoice's date, but twelve integration cases fail: an invoice that was issued on a "
        "weekend has no rate. I plan to take the following Monday's rate."
    )
    s.user(
        "No, not Monday's: finance books a weekend at the Friday before. Do the image and staging first, though. "
        "The release waits on them."
    )
    s.todos([*tasks[:3], *tasks[4:], "BILL-4163: fix the credit note tests, which still fail"], 3)
    s.read("Dockerfile", "Friday's rate, then. I'll do the two checks first, and come back to the twelve cases.")
    s.bash("docker build --progress=plain -t ledgerline:dev .", logs.docker_build(s.files["Dockerfile"]))
    s.bash("docker image ls ledgerline --format '{{.Tag}} {{.Size}}'", "dev 412MB\n3.8.0 411MB")
    s.bash("kubectl -n staging logs deploy/api --tail=220", logs.requests(220, 900), "The image builds. Now staging.")
    s.read("billing/webhooks.py", "No errors, but many webhook calls. I'll check that repeats are harmless.")
    s.bash("kubectl -n staging logs deploy/api-canary --tail=120", logs.requests(120, 1200), "They are. The canary:")
    s.bash("ruff check billing", "All checks passed!", "The canary is healthy too.")
    s.bash("git status -s", f" M {NOTES}")
    return s.steps


def short_run() -> list[Step]:
    s = Story()
    s.user("Fix BILL-4127: upgrade lines are a cent short of the total. Never force-push, and leave migrations/ alone.")
    s.read(MONEY, "I'll look at how amounts are divided.", "A missing cent suggests that each share is rounded alone.")
    run_unit_tests(s, "Each share is rounded separately. The tests should show it.")
    s.edit(MONEY, ROUNDED, LARGEST_REMAINDER, "I'll give the spare cents to the largest remainders.")
    run_unit_tests(s, "")
    s.bash("docker compose logs api --tail=60", logs.requests(60, 0), "The tests pass. A last look at the server.")
    s.say("Fixed BILL-4127: `split_by_weight` now hands out every cent. The three proration tests pass.")
    return s.steps
