import json

import pytest

import acmctl as library
from tests.builders import FILES, LISTS, Work, load, save, text_of
from tests.compaction.planning.sessions import ASK, amid, busy

WANTED = "the walruses sleep on the northern ice"
TURNS = [ASK, Work([("report", amid(WANTED))]), *busy(45)]


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("mode", [[], ["--stable"]])
def test_the_command_keeps_what_matches_the_focus_and_verifies(acmctl, format, mode):
    save("trace.jsonl", FILES[format](TURNS))
    compact = ["compact", "trace.jsonl", "--budget", "6k", *mode]
    assert acmctl(*compact, "-o", "plain.jsonl").code == 0
    assert acmctl(*compact, "-o", "focused.jsonl", "--focus", "Where does the walrus sleep?").code == 0
    assert WANTED not in text_of(load("plain.jsonl"))
    assert WANTED in text_of(load("focused.jsonl"))
    assert acmctl("verify", "focused.jsonl").code == 0


def test_the_focus_holds_for_each_of_many_traces(acmctl, tmp_path):
    names = [save(name, LISTS["openai-chat"](TURNS)) for name in ("a.jsonl", "b.jsonl")]
    (tmp_path / "out").mkdir()
    assert acmctl("compact", *names, "--budget", "6k", "--focus", "northern ice", "-o", "out").code == 0
    assert all(WANTED in text_of(load(tmp_path / "out" / name)) for name in names)


def test_a_trace_gives_the_focus_as_the_reason(tmp_path):
    trace = library.Trace(save(tmp_path / "trace.jsonl", LISTS["anthropic"](TURNS)))
    result = trace.compact("2k", focus="northern ice")
    assert WANTED in result.data.decode()
    assert [row["segment_id"] for row in result.lineage if "focus" in row["reason"]] == ["s3"]


@pytest.mark.parametrize("format", LISTS)
def test_a_list_keeps_what_matches_the_focus(format):
    result = library.compact(LISTS[format](TURNS), 1000, focus="northern ice")
    assert WANTED in text_of(result.messages)
    assert result.tokens <= 1000


def test_a_compactor_keeps_the_focus_through_every_compaction():
    compactor = library.Compactor(3000, focus="northern ice")
    for end in range(2, len(TURNS) + 1):
        assert WANTED in text_of(compactor(LISTS["openai-chat"](TURNS[:end])).messages)


@pytest.mark.parametrize("focus", ["", "  ", "?!", "giraffe", "(["])
def test_a_focus_that_matches_nothing_changes_nothing(focus):
    messages = LISTS["openai-chat"](TURNS)
    assert json.dumps(library.compact(messages, 1000, focus=focus).messages) == json.dumps(
        library.compact(messages, 1000).messages
    )


def test_a_focus_that_is_no_text_is_refused():
    with pytest.raises(library.AcmError, match="focus: expected text, got list"):
        library.Compactor(focus=["ice"])
