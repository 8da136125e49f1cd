import sys

import pytest
import tiktoken

from acmctl.base import tokens
from acmctl.base.errors import AcmError
from acmctl.base.tokens import claude_version, tokenizer_for


@pytest.mark.parametrize(
    ("choice", "model", "name"),
    [
        ("auto", None, "o200k_base"),
        ("auto", "openai/gpt-4", "cl100k_base"),
        ("auto", "some-local-model", "o200k_base"),
        ("auto", "text-davinci-003", "o200k_base"),  # its own vocabulary would need a download
        ("auto", "claude-opus-4-6", "claude-4.6"),
        ("claude", "gpt-4o", "claude"),
        (" GPT-4o ", "claude-opus-4-6", "o200k_base"),
    ],
)
def test_the_choice_comes_before_the_model(choice, model, name):
    assert tokenizer_for(choice, model).name == name


@pytest.mark.parametrize(
    ("model", "version"),
    [
        ("claude-sonnet-4-20250514", (4, 0)),
        ("claude-3-5-haiku-20241022", (3, 5)),
        ("anthropic/claude-opus-4.7", (4, 7)),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", (4, 5)),
        ("claude-opus-4-6[1m]", (4, 6)),
        ("gpt-5", None),
    ],
)
def test_a_claude_version_is_read_however_it_is_spelt(model, version):
    assert claude_version(model) == version


@pytest.mark.parametrize("model", ["claude-opus-4-6", "claude-opus-9", "claude", "gpt-4"])
def test_a_name_recorded_in_lineage_gives_the_same_tokenizer(model):
    chosen = tokenizer_for("auto", model)
    assert tokenizer_for(chosen.name) == chosen


@pytest.mark.parametrize("model", ["claude", "claude-opus-9"])
def test_an_unknown_claude_gets_the_highest_estimate_and_says_so(model):
    unknown = tokenizer_for(model)
    assert unknown.count("word " * 1000) > 1000 * max(ratio for ratio, _ in tokens.CLAUDE_FITS.values())
    assert unknown.call > max(call for _, call in tokens.CLAUDE_FITS.values())
    assert "estimate" in unknown.label


def test_an_unknown_tokenizer_is_refused_with_the_choices():
    with pytest.raises(AcmError, match=r"'o200'.*o200k_base"):
        tokenizer_for("o200")


def test_awkward_text_is_counted():
    plain, empty, special, surrogate = tokenizer_for().counts(["hello world", "", "<|endoftext|>", "a\ud800"])
    assert (plain, empty) == (2, 0)
    assert special > 1 and surrogate > 0


@pytest.fixture
def without_toktok(monkeypatch):
    monkeypatch.setitem(sys.modules, "toktok", None)
    tokens._batch_counter.cache_clear()
    yield
    tokens._batch_counter.cache_clear()


def test_tiktoken_counts_where_toktok_has_no_wheel(without_toktok, monkeypatch):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
    local = tiktoken.Encoding(
        "local", pat_str=r"\s+(?!\S)|\s+|\S+", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 257}
    )
    monkeypatch.setattr(tiktoken, "get_encoding", {"o200k_base": local}.get)
    assert tokenizer_for().counts(["abab c", "<|endoftext|>", " " * 1_000_000]) == [4, 13, 1_000_000]


def test_a_vocabulary_that_cannot_be_fetched_names_the_way_out(without_toktok, monkeypatch):
    def offline(name):
        raise ConnectionError(name)

    monkeypatch.setattr(tiktoken, "get_encoding", offline)
    with pytest.raises(AcmError, match="TIKTOKEN_CACHE_DIR"):
        tokenizer_for().count("text")
