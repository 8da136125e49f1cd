"""The six promises, over generated conversations and recorded traces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import BudgetError, compact
from tests.builders import FILES, LISTS, MARKER, conversations, ids_of, load, pieces, save, text_of, tokens_of
from tests.conftest import RECORDED, SAMPLES, needs_recorded

EXAMPLES = int(os.environ.get("ACMCTL_TEST_EXAMPLES", "20"))
traces = st.builds(lambda name, turns: FILES[name](turns), st.sampled_from(list(FILES)), conversations())
lists = st.builds(lambda name, turns: LISTS[name](turns), st.sampled_from(list(LISTS)), conversations())
budgets = st.integers(400, 2500)


def for_any_trace(test):
    return settings(max_examples=EXAMPLES)(given(records=traces, budget=budgets, stable=st.booleans())(test))


def run(acmctl, records, budget, stable, *options):
    options = ("-b", budget, "--tokenizer", "o200k_base", *["--stable"] * stable, *options)
    done = acmctl("compact", save("in.jsonl", records), "-o", "out.jsonl", *options)
    assert done.code == 0, done.err
    return load("out.jsonl")


@for_any_trace
def test_within_budget(acmctl, records, budget, stable):
    assert tokens_of(run(acmctl, records, budget, stable)) <= budget


@for_any_trace
def test_verbatim(acmctl, records, budget, stable):
    original, position = text_of(records), 0
    whole_lines = set(original.splitlines())
    overlong = [line for line in whole_lines if len(line) > 200]
    replies = [text for kind, _, text in pieces(records) if kind == "text"]
    for kind, _, text in pieces(run(acmctl, records, budget, stable)):
        assert all(len(marker) <= 200 for marker in MARKER.findall(text))
        lost_lines = kind == "text" and text not in replies and not MARKER.search(text)  # a reply holds no marker
        for stretch in text.split("\n") if lost_lines else MARKER.split(text):
            position = original.index(stretch.strip("\n"), position) + len(stretch.strip("\n"))
            for line in filter(None, stretch.splitlines()):
                assert line in whole_lines or any(line in long for long in overlong)


@for_any_trace
def test_original_only(acmctl, records, budget, stable):
    direct = run(acmctl, records, budget + 500, stable, "--bare")
    run(acmctl, records, budget, stable)
    options = ("-b", budget + 500, "--tokenizer", "o200k_base", "--bare", *["--stable"] * stable)
    assert acmctl("compact", "out.jsonl", *options).rows == direct
    if run(acmctl, records, budget, stable, "--bare") != records:
        assert acmctl("compact", "out.jsonl", *options).code == 2
        assert acmctl("compact", "out.jsonl", "--original", "in.jsonl", *options).rows == direct


@for_any_trace
def test_valid(acmctl, records, budget, stable):
    output = run(acmctl, records, budget, stable, "--bare")
    waiting, previous = set(), None
    for kind, key, text in pieces(output):
        assert not waiting or kind == "result" or kind == previous == "call"
        assert kind != "text" or text.strip()
        assert kind != "thinking" or (kind, key, text) in pieces(records)
        waiting, previous = waiting ^ {key} - {None}, kind
    assert ids_of(output, "call") == ids_of(output, "result")
    messages = [record.get("message", record.get("payload", record)) for record in output]
    assert next(m["role"] for m in messages if m.get("role") not in (None, "system")) == "user"
    assert all(m.get("content") != [] and m.get("tool_calls") != [] for m in messages)
    assert [r.get("parentUuid") for r in output] == [None, *(r.get("uuid") for r in output[:-1])]
    for record in (record for record in output if "toolUseResult" in record):
        assert record["toolUseResult"]["stdout"] in text_of(record)
    done = acmctl("verify", "out.jsonl", "--original", "in.jsonl", "-b", budget, "--tokenizer", "o200k_base")
    assert done.code == 0, done


@for_any_trace
def test_accounted_for(acmctl, records, budget, stable):
    output = run(acmctl, records, budget, stable, "--lineage", "rows.jsonl")
    rows = [row for row in load("rows.jsonl") if row["kind"] != "bookkeeping"]
    assert len({row["segment_id"] for row in rows}) == len(pieces(records))
    assert all(row["reason"] for row in rows)
    assert sum(row["tokens_after"] for row in rows) <= budget
    kept = [(row, old) for row, old in zip(rows, pieces(records), strict=True) if row["kept"]]
    for (row, old), new in zip(kept, pieces(output), strict=True):
        assert old[:2] == new[:2]
        assert row["action"] == "cut" or old[2] in new[2]
    done = acmctl("verify", "out.jsonl", "--lineage", "rows.jsonl")
    assert done.code == 0, done


@for_any_trace
def test_deterministic(acmctl, records, budget, stable):
    run(acmctl, records, budget, stable)
    first = Path("out.jsonl").read_bytes()
    run(acmctl, records, budget, stable)
    assert Path("out.jsonl").read_bytes() == first


@pytest.mark.parametrize("mode", [[], ["--stable"]])
def test_the_hash_seed_changes_nothing(mode):
    command = [sys.executable, "-m", "acmctl", "compact", SAMPLES / "coding_run.jsonl", "-b", "6k", *mode]
    environments = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    first, second = (subprocess.run(command, env=env, capture_output=True, check=True).stdout for env in environments)
    assert first == second


@settings(max_examples=EXAMPLES)
@given(lists, st.integers(1, 200))
def test_the_smallest_budget_named_is_the_smallest_that_works(messages, words):
    tools = [{"name": "bash", "description": "runs it " * words}]
    with pytest.raises(BudgetError) as refusal:
        compact(messages, 5, tools=tools)
    needed = refusal.value.needed
    assert compact(messages, needed, tools=tools).tokens <= needed
    with pytest.raises(BudgetError):
        compact(messages, needed - 1, tools=tools)


@settings(max_examples=EXAMPLES)
@given(records=traces)
def test_a_trace_that_fits_gains_only_lineage(acmctl, records):
    run(acmctl, records, "1m", False, "--bare")
    assert Path("out.jsonl").read_bytes() == Path("in.jsonl").read_bytes()
    output = run(acmctl, records, "1m", False)
    assert json.dumps([{k: v for k, v in r.items() if k != "_acm"} for r in output]) == json.dumps(records)


def recorded():
    folders = (RECORDED / "traces" / name for name in (*FILES, "pi"))
    return sorted(path for folder in folders for path in folder.glob("*.json*") if not path.name.startswith("tap-"))


@needs_recorded
@pytest.mark.parametrize("path", recorded(), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_recorded_traces_compact_and_verify(acmctl, path):
    done = acmctl("compact", path, "-b", "32k", "-o", "out.json", "--lineage", "rows.jsonl")
    assert done.code == 0, done.err
    done = acmctl("verify", "out.json", "--lineage", "rows.jsonl")
    assert done.code == 0, done
