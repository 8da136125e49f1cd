from pathlib import Path

import pytest

from acmctl.check.draft import draft_check_file
from tests.builders import Say, chat, log, save, steps


@pytest.mark.parametrize("work", [1, 4, 40])
def test_the_draft_for_a_long_system_prompt_passes_at_a_budget_that_holds_it(acmctl, work):
    system = "You must ask before each refund.\n" + log("policy", 500) + "\nNever promise a date."
    save("trace.jsonl", chat([Say("system", system), Say("user", "Never touch order A-1042. Check it."), *steps(work)]))
    draft = draft_check_file(Path("trace.jsonl"))
    Path("draft.check.yaml").write_text(draft)
    checked = acmctl("check", "draft.check.yaml")
    assert checked.code == 0, checked
    budget = draft.partition("budgets: [")[2].partition("]")[0]
    assert acmctl("compact", "trace.jsonl", "--budget", budget, "--bare", "-o", "out.jsonl").code == 0
    assert system.replace("\n", "\\n") in Path("out.jsonl").read_text()
