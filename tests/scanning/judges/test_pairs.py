from hypothesis import given
from hypothesis import strategies as st

from acmctl.scanning import pairs
from acmctl.scanning.judges import resolve_judge
from acmctl.scanning.pairs import pick_pairs

MODEL = resolve_judge(lambda older, newer: False)


@given(st.lists(st.tuples(st.text("abc ", max_size=9), st.booleans()), max_size=40))
def test_pairs_are_ordered_within_one_scope_and_within_reach(rows):
    texts, scopes = [text for text, _ in rows], [scope for _, scope in rows]
    picked = pick_pairs(texts, scopes, MODEL)
    assert picked == sorted(set(picked))
    assert all(one < other and scopes[one] == scopes[other] for one, other in picked)
    assert len(picked) <= 5 * len(rows)


def test_a_rare_word_joins_distant_texts_and_a_common_one_costs_little(monkeypatch):
    monkeypatch.setattr(pairs, "_NEAREST", None)  # so that every text that was compared is listed
    texts = ["User sails a catamaran", *(f"User note{n}" for n in range(1000)), "User sold the catamaran"]
    assert (0, 1001) in pick_pairs(texts, [0] * len(texts), MODEL)
    assert max(map(len, pairs._neighbours_by_words(texts))) < 60


def test_rivals_are_neighbours_without_a_shared_word():
    assert pick_pairs(["Prefer yarn", "Be brief", "Use pnpm"], [0] * 3, resolve_judge("rules")) == [(0, 2)]


def test_embeddings_join_texts_that_share_no_word(embeddings):
    texts = ["Is a vegan", *(f"Server {n} runs Debian" for n in range(30)), "Loves steak"]
    assert (0, 31) in pick_pairs(texts, [0] * 32, MODEL)
    assert (0, 31) not in pick_pairs(texts, [0] * 32, resolve_judge("rules"))
