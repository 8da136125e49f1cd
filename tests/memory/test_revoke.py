import json

import pytest

from acmctl import AcmError, Ledger


@pytest.fixture
def moved(acmctl):
    """The default ledger, and the ids of an outdated note and of the one that outdates it."""
    ledger = Ledger()
    old = ledger.add("note.aaaaaaaaaaaa", "Lives in Porto.", at="2026-01-01").entry.id
    new = ledger.add("note.bbbbbbbbbbbb", "Moved to Graz.", at="2026-02-01", evidence="I moved").entry.id
    return ledger, old, new


def test_the_replacement_is_the_evidence_of_a_revocation(acmctl, moved):
    ledger, old, new = moved
    assert f"replaced by {new}" in acmctl("memory", "revoke", old, "--replaced-by", new).out
    [revoked], [active] = ledger.list("revoked"), ledger.list()
    assert (revoked.id, active.supersedes) == (old, (old,))
    assert (revoked.revocation.reason, revoked.revocation.new_evidence_id) == (
        "conflicting_new_evidence",
        active.evidence[-1].id,
    )
    assert {json.loads(line)["v"] for line in ledger.path.read_text().splitlines()} == {1}


def test_a_replaced_entry_stays_revoked_when_its_replacement_is_purged(moved):
    ledger, old, new = moved
    ledger.revoke(old, replaced_by=new)
    ledger.purge(new)
    assert [(entry.id, entry.status) for entry in ledger.list("all")] == [(old, "revoked")]


@pytest.mark.parametrize(
    ("target", "successor", "cause"),
    [
        ("Lives in Porto.", "mem_000000000000", "matches no key or id"),
        ("Lives in Porto.", "Lives in Porto.", "would revoke it too"),
        ("city", "Linz", "would revoke it too"),
        ("Lives in Porto.", "Wels", "is revoked"),
        ("Lives in Porto.", "guess", "is a candidate"),
        ("Lives in", None, "memory list"),
        ("on", None, "several entries"),
    ],
)
def test_a_revocation_that_makes_no_sense_writes_nothing(moved, target, successor, cause):
    ledger = moved[0]
    for key, value in [("city", "Wels"), ("city", "Linz"), ("a", "on"), ("b", "on")]:
        ledger.add(key, value)
    ledger.add("guess", "Enns", source="agent_inference")
    before = ledger.path.read_bytes()
    with pytest.raises(AcmError, match=cause):
        ledger.revoke(target, replaced_by=successor)
    assert ledger.path.read_bytes() == before


def test_a_key_comes_before_a_text_and_a_scope_picks_among_equal_texts(ledger):
    ledger.add("tea", "green")
    for user in ("ann", "bo"):
        ledger.add("drink", "tea", scope={"user": user})
        ledger.add("food", "Likes rice", scope={"user": user})
    assert ledger.revoke("tea").entry.value == "green"
    assert ledger.revoke("likes  rice", scope="user=bo").entry.scope == {"user": "bo"}


@pytest.mark.parametrize("dash", [[], ["-"]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["{0}\r\n\r\n{1}\r\n", "{0} {1}", 'Lives in Porto.\n{{"id": "{1}"}}\n'])
def test_targets_come_on_stdin(acmctl, moved, form, encoding, dash):
    assert acmctl("memory", "revoke", *dash, stdin=form.format(*moved[1:]).encode(encoding)).code == 0
    assert moved[0].list() == []


def test_a_bare_revoke_says_how_to_find_what_to_revoke(acmctl):
    done = acmctl("memory", "revoke")
    assert done.code == 2 and "memory list TEXT" in done.err


def test_list_finds_entries_that_hold_every_word(acmctl, moved):
    moved[0].add("office.city", "Porto")
    found = lambda *words: [row["value"] for row in acmctl("memory", "list", *words, "--json").rows]  # noqa: E731
    assert found("PORT") == ["Lives in Porto.", "Porto"]
    assert found("porto office") == found("porto", "office") == ["Porto"]
    assert found("aaaa") == []
    assert "No active entries hold 'rome'" in acmctl("memory", "list", "rome").err
