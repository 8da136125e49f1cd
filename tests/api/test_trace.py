import io
import json
import pickle
import shutil
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

import acmctl as api
from acmctl import AcmError, AlreadyCompactedError, Trace
from tests.conftest import SAMPLES


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACMCTL_LEDGER", str(tmp_path / "none.jsonl"))
    return Trace(shutil.copy(SAMPLES / "support_ko.jsonl", "run.jsonl"))


def test_every_call_returns_a_frozen_exported_value_and_prints_nothing(trace, capsys):
    results = {
        api.Compacted: trace.compact("2k", output="small.jsonl"),
        api.Inventory: trace.inspect(),
        api.Shown: trace.show("s2")[0],
        api.Verified: Trace("small.jsonl").verify(),
        api.Checkpoint: trace.checkpoint(),
        api.Anticipated: trace.anticipate(),
        api.Replayed: trace.replay("4k"),
        api.Checked: api.run_checks("small.jsonl"),
    }
    for kind, result in results.items():
        assert type(result) is kind and pickle.loads(pickle.dumps(result)) == result
        with pytest.raises(FrozenInstanceError):
            result.tokens = 0
    assert capsys.readouterr() == ("", "")


def test_compact_gives_the_bytes_of_the_command_and_writes_nothing_unasked(trace, acmctl):
    result = trace.compact("2k")
    assert [file.name for file in Path().glob("*.jsonl")] == ["run.jsonl"] and result.output is None
    assert result.data.decode() == acmctl("compact", "run.jsonl", "-b", "2k").out
    assert result.tokens == sum(after for _, after in result.by_kind.values()) <= 2000 < result.tokens_before


def test_a_call_does_not_change_an_earlier_result_or_a_later_one(trace):
    first = trace.compact("2k", tokenizer="o200k_base")
    trace.inspect(tokenizer="claude")
    Path("run.jsonl").write_text("gone")
    again = trace.compact("2k", tokenizer="o200k_base")
    assert again == first and again.lineage == first.lineage


def test_an_output_leads_back_to_its_original_even_after_a_move(trace):
    dropped = next(row for row in trace.compact("2k", output="small.jsonl").lineage if not row["kept"])["segment_id"]
    small = Trace(Path("small.jsonl"))
    assert small.compact("3k").originals == (str(Path("run.jsonl").resolve()),)
    assert small.checkpoint() == trace.checkpoint()
    Path("run.jsonl").rename("moved.jsonl")
    with pytest.raises(AlreadyCompactedError):
        small.show(dropped)
    assert small.show(dropped, original="moved.jsonl") == trace.show(dropped)
    assert [finding.rule for finding in small.verify(original=["moved.jsonl"], budget="1k").findings] == ["budget"]


@pytest.mark.parametrize("method, option", [("compact", "output"), ("compact", "html"), ("replay", "html")])
def test_the_input_is_never_overwritten(trace, method, option):
    with pytest.raises(AcmError, match="never overwritten"):
        getattr(trace, method)("2k", **{option: "run.jsonl"})


def test_bytes_and_streams_are_read_like_files(trace):
    with Path("run.jsonl").open("rb") as stream:
        assert Trace(stream).inspect() == trace.inspect()
    torn = Trace(Path("run.jsonl").read_bytes() + b'{"role": "us', name="log")
    assert torn.path is None and torn.warnings[0].startswith("log:") and torn.show("s2") == trace.show("s2")
    with pytest.raises(AcmError, match=r"goes to acmctl\.compact"):
        Trace([{"role": "user", "content": "Hello."}])


def test_replay_compares_lists_of_budgets_and_policies(trace):
    rows = trace.replay(["4k", 4000], ["default", "coding"]).rows
    assert [row.label for row in rows] == ["no compaction", "sliding window", "acmctl, default", "acmctl, coding"]


def test_run_checks_returns_findings_instead_of_exiting(trace):
    Path("torn.jsonl").write_text(json.dumps({"role": "user", "content": "Hello."}) + '\n{"role": "us')
    checked = api.run_checks(["torn.jsonl", "missing.jsonl"])
    assert [(f.rule, f.file, f.line) for f in checked.findings] == [
        ("bad-input", "missing.jsonl", 1),
        ("parse", "torn.jsonl", 2),
    ]
    assert not checked.ok and api.run_checks("torn.jsonl", ignore="parse").ok


def test_the_input_is_still_known_after_a_change_of_directory(trace, tmp_path, monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(AcmError, match="never overwritten"):
        trace.compact("2k", output=tmp_path / "run.jsonl")
    with pytest.raises(AcmError, match="never overwritten"):
        trace.replay("4k", html=tmp_path / "run.jsonl")
    trace.compact("2k", output="small.jsonl")
    assert Trace("small.jsonl").verify().ok


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trace: Trace('{"role": "user", "content": "private"}'), r"^expected a path, got JSON text\."),
        (lambda trace: Trace(io.StringIO("{}")), 'open it with "rb"'),
        (lambda trace: trace.compact("2k", output=""), "output: '' is no file name"),
        (lambda trace: trace.compact("2k", html=io.BytesIO()), "html: expected a path, got BytesIO"),
        (lambda trace: trace.verify(original=trace), "original: expected a path, got Trace"),
        (lambda trace: trace.inspect(top=-1), "top -1 is not a count"),
        (lambda trace: trace.replay([]), "budgets is empty"),
        (lambda trace: api.run_checks([]), "no path was given"),
        (lambda trace: api.run_checks("a\0"), "paths: .* is no file name"),
    ],
)
def test_a_bad_argument_is_named(trace, call, message):
    with pytest.raises(AcmError, match=message):
        call(trace)


def test_rules_to_ignore_may_come_from_a_generator(trace):
    trace.compact("2k", output="small.jsonl")
    Path("run.jsonl").unlink()
    assert [finding.rule for finding in api.run_checks("small.jsonl").findings] == ["lineage"]
    assert api.run_checks("small.jsonl", ignore=(rule for rule in ["lineage"])).ok


def test_completion_offers_every_export():
    assert set(api.__all__) <= set(dir(api))
