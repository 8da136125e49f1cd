"""A ledger of 0.2.0 does not say what its observations followed. Their histories still count only once."""

import json
from pathlib import Path

import pytest

from acmctl import Ledger
from acmctl.memory.events import digest, encode_line, entry_id
from tests.ingest.test_occasions import ENDINGS, GERMAN, LATER, RETOLD, SAID, SAID_AGAIN, reply, system, user

SCOPE, KEY = {"tenant": "shop", "user": "kim"}, "user.language"
OLD_ENDINGS = [*ENDINGS, "purged by 0.2.0"]


def old_ledger(ending, record=6):
    """Write the lines that 0.2.0 writes for GERMAN as that record of a history, and end the entry."""
    said = {"id": "ev_" + "1" * 20, "at": "2026-01-05T09:00:00Z", "place": record * 1000}
    if ending == "purged by 0.2.0":
        marks = [digest(parts)[:16] for parts in ([SCOPE], [KEY, SCOPE], [KEY, SCOPE, "german"])]
        purge = {"id": "ev_" + "2" * 20, "at": "2026-01-05T10:00:00Z", "place": 1767607200000000}
        lines = [
            {"v": 1, "type": "stub", **said},
            {"v": 1, "type": "purge", **purge, "marks": [*marks, entry_id(KEY, SCOPE, "German")]},
        ]
    else:
        evidence = {"quote": GERMAN, "file": "<stdin>", "segment": f"s{record}"}
        entry = {"key": KEY, "scope": SCOPE, "value": "German", "kind": "preference", "confidence": "high"}
        lines = [{"v": 2, "type": "observe", **said, **entry, "evidence": evidence}]
    batches = [
        {**line, "recorded_at": line["at"], "batch": f"{n:012}", "batch_size": 1} for n, line in enumerate(lines)
    ]
    Path("ledger.jsonl").write_bytes(b"".join(map(encode_line, batches)))
    view = Ledger("ledger.jsonl").within(SCOPE)
    if ending in ENDINGS:
        assert "German" in view.retrieve().text
        ENDINGS[ending](view)
    return view


pytestmark = pytest.mark.usefixtures("acmctl")
FORMS = RETOLD | {"with its answer": [*SAID, reply("Gern.")], "a retry with an id": [*SAID[:-1], user(GERMAN, id="m5")]}


@pytest.mark.parametrize("ending", OLD_ENDINGS)
def test_an_old_turn_brings_nothing_back(ending):
    view = old_ledger(ending)
    for form, messages in FORMS.items():
        assert view.ingest(json.dumps(messages).encode()).events == 0, form


@pytest.mark.parametrize("ending", OLD_ENDINGS)
def test_a_retried_first_message_brings_nothing_back(ending):
    assert old_ledger(ending, record=2).ingest([system("Shop. Tuesday."), user(GERMAN)]).events == 0


@pytest.mark.parametrize("ending", OLD_ENDINGS)
def test_a_user_who_says_it_a_second_time_is_heard(ending):
    view = old_ledger(ending)
    view.ingest([system("Shop. Friday."), *SAID_AGAIN["at the end"]])
    assert "German" in view.retrieve().text


@pytest.mark.parametrize("ending", ["revoked", "replaced"])
@pytest.mark.parametrize("before", [[], [*SAID[:-1], *LATER[::-1], *LATER[::-1]]])
def test_a_message_where_no_retry_could_stand_is_heard(ending, before):
    view = old_ledger(ending)
    view.ingest([*before, user(GERMAN)])
    assert "German" in view.retrieve().text
