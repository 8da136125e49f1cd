import string

from hypothesis import given
from hypothesis import strategies as st

from acmctl.base.words import words


@given(st.text(string.printable, max_size=20))
def test_ascii_words_are_the_same_beside_other_letters(text):
    assert [*words(text), "é"] == words(f"{text} é")
