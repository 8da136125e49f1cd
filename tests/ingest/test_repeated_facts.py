"""A command that ran twice in an undated history is not heard again when its first run is trimmed away."""

import json
import shutil
from pathlib import Path

import pytest

from acmctl import Ledger

KEY = "repo.test_command"
CALL_IDS = {"short": "call_", "unique": "call_Zq81mPx04LbT7wKd"}
pytestmark = pytest.mark.usefixtures("acmctl")
call_ids = pytest.mark.parametrize("prefix", CALL_IDS.values())


def exchange(prefix, number):
    function = {"name": "bash", "arguments": json.dumps({"command": "make test"})}
    call = {"id": f"{prefix}{number}", "type": "function", "function": function}
    return [
        {"role": "user", "content": f"Fix bug {number}."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "8 passed"},
        {"role": "assistant", "content": f"Bug {number} is fixed."},
    ]


@call_ids
@pytest.mark.parametrize("each_request", [False, True])
@pytest.mark.parametrize("ending", ["revoke", "purge"])
def test_trimming_the_first_run_brings_nothing_back(prefix, each_request, ending):
    ledger, first, second = Ledger(), exchange(prefix, 1), exchange(prefix, 2)
    if each_request:
        ledger.ingest(first)
    ledger.ingest(first + second)
    getattr(ledger, ending)(KEY, reason="wrong")
    for history in (second, first + second):
        ledger.ingest(history)
        assert ledger.list() == []


@call_ids
def test_a_run_after_the_revocation_is_new_evidence(prefix):
    ledger = Ledger()
    ledger.ingest(exchange(prefix, 1))
    ledger.revoke(KEY, reason="wrong")
    ledger.ingest(exchange(prefix, 1) + exchange(prefix, 2))
    assert [entry.value for entry in ledger.list()] == ["make test"]


@pytest.mark.parametrize(("name", "prefix"), CALL_IDS.items())
def test_a_second_run_that_an_old_release_passed_over_brings_nothing_back(name, prefix):
    shutil.copy(Path(__file__).with_name(f"first-run-{name}-id-v1.jsonl"), "ledger.jsonl")  # written by 0.2.0
    ledger = Ledger("ledger.jsonl")
    ledger.revoke(KEY, reason="wrong")
    ledger.ingest(exchange(prefix, 1) + exchange(prefix, 2))
    assert ledger.list() == []
