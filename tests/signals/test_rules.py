import pytest

from acmctl.signals.rules import is_firm


@pytest.mark.parametrize("text", ["Never push.", "Tabs are not allowed.", "로그를 지우지 마세요.", "반드시 확인한다."])
def test_a_word_of_obligation_is_firm(text):
    assert is_firm(text)


@pytest.mark.parametrize("text", ["Nevertheless it ran.", "Add mustard.", "페이지 마지막에 있다."])
def test_a_word_that_only_contains_one_is_not(text):
    assert not is_firm(text)
