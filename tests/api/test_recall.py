import pickle
import re

import pytest

from acmctl import RECALL_TOOL, Compactor, Ledger, compact
from acmctl.compaction import search
from tests.builders import LISTS, Say, chat, steps

TURNS = [Say("user", "Build it."), *steps(12, 80)]
FUNCTION = RECALL_TOOL["function"]
NAME = FUNCTION["name"]


def recalling(*texts):
    return compact([{"role": "user", "content": text} for text in texts], "1m").recall


def offers(result):
    assert "[acm v2" in str(result.messages)
    assert "acmctl show" not in str(result.messages)
    return f"call {NAME}" in str(result.messages)


@pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)
def test_every_marker_is_recalled_by_its_ids_or_pasted_whole(spell):
    compactor = Compactor("2k")
    for result, source in ((once := compact(spell(TURNS), "2k"), once), (compactor(spell(TURNS)), compactor)):
        markers = re.findall(r"(\[acm (s[^:]+):[^]]*\])", str(result.messages))
        assert markers
        for marker, ids in markers:
            assert source.recall(ids).startswith(f"--- {ids.partition('-')[0]}")
            assert source.recall(marker)[:7000] == source.recall(ids)[:7000]
        assert pickle.loads(pickle.dumps(result)).recall("s1-s5") == source.recall("s1-s5")


def test_following_the_advice_reads_a_long_text_whole():
    text = "".join(f"row {number}\n" for number in range(3000)) + "x" * 20_000
    recall, query, pages = recalling(text), "s1", []
    while query:
        page, _, advice = recall(query).rpartition("\n")
        pages.append(page)
        query = (asked := re.search('ask for "(.*?)"', advice)) and asked[1]
    assert max(map(len, pages)) <= 8000
    assert "".join(pages) == f"--- s1 user\n{text}"


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("PORT", ["s1", "s3"]),
        ("8443", ["s1"]),
        ("port in s2-s3", ["s3"]),
        ("s3 bucket", ["s4"]),
        ("logs in s3", ["s4"]),
        ("load(path)", ["s2"]),
        ("load(", ["s2"]),
        (r"port \d+$", ["s3"]),
        (r"8443\|load", ["s1", "s2"]),
        ("which ports, staging?", ["s1", "s3"]),
        ("the loading of paths", ["s2"]),
        ("absent", []),
    ],
)
def test_a_query_is_text_or_a_pattern_or_words(query, ids):
    recall = recalling("Use port 8443 on staging.", "x = load(path)", "port 80", "Keep logs in s3 bucket b.")
    assert re.findall(r"^(s\d+) user: ", recall(query), re.MULTILINE) == ids


def test_an_overlong_line_shows_the_part_around_the_match():
    line = recalling("a " * 50_000 + "needle" + " b" * 50_000)("needle").splitlines()[1]
    assert re.fullmatch("s1 user: …[a ]+needle[b ]+…", line) and len(line) < 320


def test_many_matches_are_bounded_and_say_how_to_narrow_them():
    recall = recalling(*(f"match {number} " + "and more " * 9 for number in range(400)))
    answer = recall("match")
    assert len(answer) < 8100 and answer.startswith("400 matching lines")
    assert recall("match" + re.search('"( in .*?)"', answer)[1]).startswith("200 matching lines")


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("", "Give ids"),
        ("x" * 9000, "Give ids"),
        ("s9", "last record is s1"),
        ("s1 page 7", "has 1 page"),
        ("(a|aa)+$", "stopped"),
    ],
    ids=range(5),
)
def test_a_bad_query_gets_advice(query, advice, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.05)
    assert advice in recalling("a" * 90 + "!")(query)


def test_a_search_does_not_find_earlier_recalls():
    call = {"id": "r", "type": "function", "function": {"name": NAME, "arguments": '{"query": "port"}'}}
    history = [
        {"role": "user", "content": "port 80"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "r", "content": "s1 user: port 80"},
    ]
    assert compact(history).recall("port").startswith("1 matching line,")


@pytest.mark.parametrize(
    ("tool", "offered"),
    [
        (RECALL_TOOL, True),
        ({"type": "function", **FUNCTION}, True),
        ({"name": NAME, "description": FUNCTION["description"], "input_schema": FUNCTION["parameters"]}, True),
        ({"functionDeclarations": [FUNCTION]}, True),
        ({"name": "recall", "description": f"Unlike {NAME}."}, False),
    ],
)
def test_the_tool_is_offered_only_to_a_model_that_has_it(tool, offered):
    assert offers(compact(chat(TURNS), "2k", tools=[tool])) is offered
    compactor = Compactor("2k")
    assert [offers(compactor(chat(TURNS), tools=tools)) for tools in (None, [tool], [])] == [False, offered, False]


@pytest.mark.parametrize(("module", "wrapper"), [("langchain_core.tools", "tool"), ("agents", "function_tool")])
def test_a_frameworks_tool_of_that_name_is_recognised(module, wrapper):
    def acm_recall(query: str) -> str:
        """Get back text that was left out."""

    tool = getattr(pytest.importorskip(module), wrapper)(acm_recall)
    assert offers(compact(chat(TURNS), "2k", tools=[tool]))


def test_a_compactor_recalls_nothing_before_its_first_call():
    assert Compactor().recall("port").startswith("No line matches")


def test_a_ledger_keeps_the_evidence_of_its_entries(tmp_path):
    history, fact = chat(TURNS), "the mirror lags by an hour"
    output = next(message for message in history if message["role"] == "tool")
    output["content"] += f"\n{fact}\n{output['content']}"
    (ledger := Ledger(tmp_path / "memory.jsonl")).add("mirror.lag", fact, source="tool")
    kept = [fact in str(compact(history, "2k", ledger=one).messages) for one in (None, ledger, ledger.path)]
    assert kept == [False, True, True]
