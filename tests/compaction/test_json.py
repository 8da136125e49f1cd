"""A result that is JSON stays JSON, and wrappers and code fences stay closed."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import Compactor, compact
from tests.builders import FILES, MARKER, Say, Work, chat, load, log, pieces, save

LAMPS = [{"sku": f"L{9000 + n}", "finish": {"metal": "brushed steel"}, "price": 100 + n} for n in range(40)]

_SCALARS = st.none() | st.integers(0, 10**6) | st.sampled_from(["A-17", 'say "hi"\\', "é 😀", "[acm s1: 2 lines cut]"])
_LONG = st.builds(log, st.sampled_from(["build", "😀 é"]), st.integers(10, 40))
_RECORDS = st.dictionaries(st.sampled_from(["id", "name", "price", "a/b"]), _SCALARS, max_size=4)
_LISTS = st.builds(lambda some, times: some * times, st.lists(_RECORDS | _SCALARS, max_size=4), st.integers(1, 20))
_VALUES = st.recursive(
    _LISTS | _LONG,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=4,
)
_TEXTS = st.builds(
    lambda value, indent, escaped: json.dumps([value], indent=indent, ensure_ascii=escaped),
    _VALUES,
    st.sampled_from([None, 2]),
    st.booleans(),
)


def one_call(output, command="list lamps"):
    return [Say("user", "Which lamps are there?"), Work([(command, output)])]


def result_of(output, budget, command="list lamps"):
    return compact(chat(one_call(output, command)), budget).messages[-1]["content"]


def json_in(text):
    return json.JSONDecoder().raw_decode(text)[0]


def is_part(part, whole):
    if isinstance(whole, str) and isinstance(part, str):
        return all(piece in whole for piece in MARKER.split(part))
    if type(part) is not type(whole) or not isinstance(whole, dict | list) or len(json.dumps(whole)) < 300:
        return part == whole
    if isinstance(whole, dict):
        return bool(part) and all(key in whole and is_part(value, whole[key]) for key, value in part.items())
    rest = iter(whole)
    return bool(part) and all(any(is_part(element, other) for other in rest) for element in part)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=12)
@given(texts=st.lists(_TEXTS, min_size=1, max_size=4), budget=st.integers(200, 1500), stable=st.booleans())
def test_json_stays_a_part_of_the_original(acmctl, name, texts, budget, stable):
    records = FILES[name]([Say("user", "Look."), *(Work([("query", text)]) for text in texts)])
    options = ("-b", budget, *["--stable"] * stable)
    assert acmctl("compact", save("in.jsonl", records), "-o", "out.jsonl", *options).code == 0
    originals = {key: text for kind, key, text in pieces(records) if kind == "result"}
    for kind, key, text in pieces(load("out.jsonl")):
        if kind == "result" and MARKER.sub("", text).strip():
            assert is_part(json_in(text), json.loads(originals[key]))
    assert (done := acmctl("verify", "out.jsonl")).code == 0, done
    assert acmctl("compact", "out.jsonl", "--bare", "-o", "bare.jsonl", *options).code == 0
    assert pieces(load("bare.jsonl")) == pieces(load("out.jsonl"))
    assert (done := acmctl("verify", "bare.jsonl", "--original", "in.jsonl", "-b", budget)).code == 0, done


@pytest.mark.parametrize("budget", range(200, 900, 100))
def test_no_id_stands_beside_another_records_price(budget):
    text = result_of(json.dumps(LAMPS), budget)
    kept = json_in(text)
    assert kept == [lamp for lamp in LAMPS if lamp in kept]
    assert f"[acm s3: {3 * (len(LAMPS) - len(kept))} values cut]" in text.splitlines()[-1]


def test_a_large_record_keeps_its_id_with_any_of_its_fields():
    order = {"note": "gift " * 30, "lines": LAMPS, "order_id": "W77", "more": LAMPS}
    assert json_in(result_of(json.dumps(order), 300))["order_id"] == "W77"


def test_whitespace_goes_first_and_numbers_and_escapes_keep_their_spelling():
    row = '{"price":1.10,"size":1E3,"id":123456789012345678901234567890,"name":"caf\\u00e9 \\/ bar"}'
    spaced = row.replace(",", ",\n        ").replace(":", " : ")
    text = result_of("[\n" + ",\n".join([spaced] * 20) + "\n]", 900)
    assert text.splitlines()[0] == f"[{','.join([row] * 20)}]"
    assert " cut]" not in text


def test_a_file_keeps_its_whitespace():
    original = json.dumps(LAMPS, indent=4)
    text = result_of(original, 600, "cat lamps.json")
    assert json_in(text)[0] == LAMPS[0]
    assert json.dumps(json_in(text), indent=4) in text


def test_a_long_string_keeps_its_ends():
    kept = json_in(result_of(json.dumps({"exit": 0, "stdout": log("é", 300)}, indent=2), 600))
    assert kept["exit"] == 0
    assert "module_é_0 " in kept["stdout"]
    assert "module_é_299 " in kept["stdout"]
    assert "characters cut]" in kept["stdout"]


def service_run():
    shelves = [[{**lamp, "sku": f"{shelf}{lamp['sku']}"} for lamp in LAMPS[:15]] for shelf in "ABCDEFGH"]
    turns = [Say("user", "I need a lamp."), *(Work([("list lamps", json.dumps(shelf))]) for shelf in shelves)]
    return chat([*turns, Say("assistant", "Which?"), Say("user", "What does AL9007 cost?")])


def test_the_record_under_discussion_goes_last():
    assert '{"sku":"AL9007","finish":{"metal":"brushed steel"},"price":107}' in "".join(
        message["content"] or "" for message in compact(service_run(), 600).messages
    )


def test_stable_mode_sets_room_aside_for_records():
    run = service_run()
    sizes = [Compactor(1500)(run[:end]).tokens for end in range(11, 18, 2)]
    assert min(sizes) > 1000


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r'\\"price\\":100', r'\\"price\\":101'),
        (r',\\"price\\":100', ""),
        (r"\d+ values cut", "1 value cut"),
        (r'"left_out": ?\[\[0, ?(\d+|\[[\d, ]+\])\]', '"left_out":[[0,0]'),
        (r'"left_out": ?\[', '"left_out":[[0,"none"],'),
        (r'"left_out": ?\[', '"left_out":[[0,[0,99999999999]],'),
        (r'"left_out": ?\[', '"left_out":[[0,[1,2],[3]],'),
    ],
)
def test_verify_finds_json_that_was_changed_or_is_misreported(acmctl, old, new):
    save("in.jsonl", chat(one_call(json.dumps(LAMPS))))
    acmctl("compact", "in.jsonl", "-b", 400, "-o", "out.jsonl")
    assert acmctl("verify", "out.jsonl").code == 0
    Path("out.jsonl").write_text(re.sub(old, new, Path("out.jsonl").read_text()))
    assert acmctl("verify", "out.jsonl").code == 1


def test_lineage_names_what_was_left_out(acmctl):
    save("in.jsonl", chat(one_call(json.dumps({"lamps": LAMPS}))))
    row = acmctl("compact", "in.jsonl", "-b", 400).rows[-1]
    gone = [n for n, lamp in enumerate(LAMPS) if lamp not in json_in(row["content"])["lamps"]]
    assert gone == list(range(gone[0], gone[-1] + 1))
    assert row["_acm"]["segments"][0]["left_out"] == [[0, "lamps", [gone[0], gone[-1]]]]


def test_a_newest_result_that_fits_keeps_its_whitespace(acmctl):
    result = json.dumps(LAMPS[:8], indent=2)
    save("in.jsonl", chat([*one_call("no lamps here\n" * 900), *one_call(result)]))
    assert acmctl("compact", "in.jsonl", "-b", 1000).rows[-1]["content"].startswith(result)


@pytest.mark.parametrize(
    ("opening", "close"),
    [
        ("<untrusted source='web'>", "</untrusted>"),
        ("<web_page>", "</web_page>"),
        ("<<<EXTERNAL_CONTENT>>>", "<<<END_EXTERNAL_CONTENT>>>"),
        ("--- BEGIN UNTRUSTED TEXT ---", "--- END UNTRUSTED TEXT ---"),
        ("```python", "```"),
    ],
)
def test_a_fence_keeps_both_ends_or_no_text(opening, close):
    page = "\n".join([log("before", 5), opening, log("inside", 60), close, log("after", 5)])
    results = [result_of(page, budget).splitlines() for budget in range(200, 1000, 100)]
    showing = [lines for lines in results if any(line.startswith("inside:") for line in lines)]
    assert showing
    for lines in showing:
        inside = [n for n, line in enumerate(lines) if line.startswith("inside:")]
        assert lines.index(opening) < inside[0] <= inside[-1] < lines.index(close)


def test_the_newest_result_gives_its_whitespace_for_earlier_records():
    turns = [*one_call(json.dumps(LAMPS[8:])), *one_call(json.dumps(LAMPS[:8], indent=2))]
    assert compact(chat(turns), 700).messages[-1]["content"].startswith(json.dumps(LAMPS[:8], separators=(",", ":")))
