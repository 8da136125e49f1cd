import json

import pytest

from acmctl import AcmError, Ledger

WRITE = {
    "key": "ci.runner",
    "value": "old",
    "kind": "lesson",
    "source": "user",
    "status": "revoked",
    "created_at": "2026-08-11",
    "expires_at": "2036-01-01",
}
LONG = "password: ab " * 100_000


@pytest.fixture
def ingest(tmp_path):
    def entries(row):
        ledger = Ledger(tmp_path / "ledger.jsonl")
        ledger.ingest(json.dumps(row).encode())
        return ledger.list("all")

    return entries


@pytest.mark.parametrize(
    "spell", [str.upper, str.title, lambda name: name.title().replace("_", ""), lambda name: name.replace("_", " ")]
)
def test_a_field_counts_however_its_name_is_spelt(ingest, spell):
    (entry,) = ingest({spell(name): value for name, value in WRITE.items()})
    assert (entry.key, entry.kind, entry.source, entry.status) == ("ci.runner", "lesson", "user", "revoked")
    assert (entry.created_at.day, entry.expires_at.year) == (11, 2036)


def test_of_two_spellings_the_filled_one_counts_and_then_ours(ingest):
    (entry,) = ingest(WRITE | {"Kind": "fact", "expires_at": None, "expiresAt": "2037-01-01"})
    assert (entry.kind, entry.expires_at.year) == ("lesson", 2037)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"key": LONG}, "at most 500 characters"),
        ({"value": LONG}, "over 100,000 characters"),
        ({"key": None, "value": LONG}, "over 100,000 characters"),
        ({"scope": {"user": LONG}}, "over 1,000,000 characters together"),
        ({"actor": LONG}, "over 1,000,000 characters together"),
        ({"supersedes": [f"{n:>20}" for n in range(60_000)]}, "over 1,000,000 characters together"),
        ({"kind": LONG}, "unknown kind"),
        ({"created_at": LONG}, "is not a time"),
    ],
    ids=lambda given: next(iter(given)) if isinstance(given, dict) else "",
)
def test_a_huge_field_is_refused_in_a_few_words(ingest, tmp_path, fields, cause):
    with pytest.raises(AcmError, match=f":1: .*{cause}") as refusal:
        ingest(WRITE | fields)
    assert len(str(refusal.value)) < 400
    assert not (tmp_path / "ledger.jsonl").exists()


def test_evidence_is_cut_and_made_storable(ingest):
    (entry,) = ingest(WRITE | {"evidence": {"quote": "x" * 200_000, "file": "\ud800", "segment": "\ud800"}})
    (evidence,) = entry.evidence
    assert (len(evidence.quote), evidence.file, evidence.segment) == (1000, "\ufffd", "\ufffd")


def test_date_and_expires_are_read_as_people_write_them(ingest):
    (entry,) = ingest({"key": "deploy.freeze", "value": "on", "Date": "2026-03-01", "expires": "2037-01-01"})
    assert (entry.created_at.month, entry.expires_at.year) == (3, 2037)
