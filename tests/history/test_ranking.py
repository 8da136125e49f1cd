import pytest

from acmctl import search
from tests.history.sessions import project, session

pytestmark = pytest.mark.usefixtures("acmctl")


@pytest.mark.parametrize(
    "asked", ["Why did we drop Redis?", "why did we drop Redis", "Why did we drop Redis? I want it back."]
)
def test_the_question_of_the_turn_in_progress_is_no_answer(asked):
    project()
    before = [one.ref for one in search("Why did we drop Redis?", "s")]
    session("s/live.jsonl", "2026-06-01", asked)
    assert [one.ref for one in search("Why did we drop Redis?", "s")] == before


def test_a_statement_is_found_before_it_is_answered():
    project()
    session("s/live.jsonl", "2026-06-01", "We move the cache to Valkey. Can you start on it?")
    assert "Valkey" in search("cache", "s").text
    assert "Valkey" in search("Valkey", "s").text


@pytest.mark.parametrize("told", ["Deleted `ops/steps.md`", "`ops/steps.md` is gone"])
def test_a_passage_that_names_a_file_comes_with_the_later_word_that_it_is_gone(told):
    old = "The release checklist for operators, with rollback drills and paging duties, is kept in `ops/steps.md`."
    session("s/a.jsonl", "2026-03-02", "Where is the release checklist?", old)
    session("s/b.jsonl", "2026-04-01", "Tidy up.", f"Sorted imports, bumped linters and pinned images.\n- {told}")
    found = list(search("release checklist", "s"))
    (earlier,), (later,) = ([one for one in found if text in one.text] for text in (old, told))
    assert later.ref in earlier.later


def test_what_other_projects_said_has_no_part_in_an_answer():
    turns = [text for n in range(70) for text in (f"Tune the cache {n}.", "Tuned.", f"Tune the queue {n}.", "Tuned.")]
    session("s/a.jsonl", "2026-03-02", *turns)
    before = search("cache queue", "s").text
    for word in ("cache", "queue"):
        session("other/a.jsonl", "2026-03-02", *[f"Another {word} {n}." for n in range(300)])
        search(word, "other")
        assert search("cache queue", "s").text == before
