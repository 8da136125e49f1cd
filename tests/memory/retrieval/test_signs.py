"""`C`, `C++` and `C#` are three words."""

from pathlib import Path

import msgspec
import psycopg
import pytest

from acmctl import Ledger

pytestmark = pytest.mark.usefixtures("acmctl")
NOTES = {language: f"The firmware is written in {language}." for language in ("C", "C++", "C#")}


def filled(location):
    ledger = Ledger(location)
    for number, note in enumerate(NOTES.values()):
        ledger.add(f"part.n{number}", note)
    return ledger


def assert_each_finds_itself(ledger):
    for language, note in NOTES.items():
        assert [entry.value for entry in ledger.retrieve(language)] == [note]


def test_each_language_is_found_as_itself():
    assert_each_finds_itself(filled("ledger.jsonl"))


def test_cards_that_an_older_release_left_in_postgresql_are_read_rightly(postgres):
    ledger = filled(url := postgres.url())
    with psycopg.connect(url) as connection:
        for id, card in connection.execute("SELECT id, card FROM acmctl_events WHERE card <> ''").fetchall():
            old = msgspec.json.encode(msgspec.json.decode(card)[:6]).replace(b"c++", b"c").replace(b"c#", b"c")
            connection.execute("UPDATE acmctl_events SET card = %s WHERE id = %s", [old, id])
    assert_each_finds_itself(ledger)


def test_a_value_leads_to_the_key_of_its_own_language():
    ledger = Ledger("ledger.jsonl")
    for language in NOTES:
        ledger.add(f"lang.{language}.compiler", f"tool {len(language)}")
    for language in NOTES:
        ledger.add("renderer", language)
        assert [entry.key for entry in ledger.retrieve(key="renderer", hops=1)][1:] == [f"lang.{language}.compiler"]


@pytest.mark.parametrize(("languages", "is_repeated"), [(["C", "C++", "C#"], False), (["C#", "c#"], True)])
def test_no_language_is_a_duplicate_of_another(acmctl, languages, is_repeated):
    notes = [f"Always write the firmware of the pump in {language}." for language in languages]
    for number, note in enumerate(notes):
        acmctl("memory", "add", f"part.n{number}", note)
    Path("AGENTS.md").write_text("".join(f"- {note}\n" for note in notes))
    for command in (["memory", "audit"], ["memory", "scan"]):
        assert ("duplicate" in acmctl(*command, "--json").out) == is_repeated, command
