import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl.trace.jsontext import DELETE, dumps, edited, loads, splice

TEXT = st.text('a"\\,]} \n한', max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)


def paths(value, path=()):
    """Every member of every container, and one that is not there yet."""
    if isinstance(value, dict | list):
        yield (*path, "new" if isinstance(value, dict) else len(value))
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


@settings(max_examples=200)
@given(st.lists(JSON, max_size=4), st.sampled_from([None, 0, 2]), st.booleans(), st.data())
def test_splicing_text_agrees_with_editing_values(value, indent, escaped, data):
    edits = data.draw(st.dictionaries(st.sampled_from(list(paths(value))), JSON | st.just(DELETE), max_size=5))
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    assert json.loads(splice(text, edits)) == edited(value, edits)
    assert json.loads(text) == value


def test_all_else_keeps_its_spelling():
    assert splice('{"a" : 1.50, "b":"\\u00e9",  "c": 1}', {("c",): 2}) == '{"a" : 1.50, "b":"\\u00e9",  "c": 2}'


def test_a_shadowed_key_does_not_keep_the_old_text():
    assert splice('{"a": "old", "a": "old"}', {("a",): "new"}) == '{"a": "new"}'


def test_half_an_emoji_goes_round():
    assert loads(dumps(["\ud83d"]).encode()) == ["\ud83d"]


@pytest.mark.parametrize("number", [2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 7**70, 10**400])
def test_an_integer_is_the_same_beside_what_only_the_slower_parser_takes(number):
    assert repr(loads(f"[{number}, NaN]")[0]) == repr(loads(f"[{number}]")[0])
