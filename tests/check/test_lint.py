import gzip
import json
import sys
from pathlib import Path

import pytest

from acmctl.check.lint import NoTraceError, lint_trace
from tests.conftest import SAMPLES

KEY = "ghp_" + "a1B2" * 9
TRAILING_COMMA_LINE = 2 if sys.version_info >= (3, 13) else 3  # older Pythons point at the bracket after it
ASK = {"role": "user", "content": "List the files."}
CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "ls", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "a.py"}


def lines(*records):
    return "".join(f"{record if isinstance(record, str) else json.dumps(record)}\n" for record in records)


def found(path):
    return [(finding.rule, finding.line, finding.level) for finding in lint_trace(Path(path))]


@pytest.mark.parametrize("sample", sorted((SAMPLES / "formats").iterdir()), ids=lambda path: path.name)
def test_a_sample_and_its_compaction_are_clean(sample, acmctl):
    assert acmctl("compact", sample, "--budget", "1500", "-o", "small.json").code == 0
    assert found(sample) == found("small.json") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lines(ASK, CALL, RESULT), []),
        (lines(ASK, CALL), [("pairing", 2, "note")]),
        (lines(ASK, RESULT), [("pairing", 2, "error")]),
        (lines(ASK, "{oops", RESULT), [("parse", 2, "error"), ("pairing", 3, "error")]),
        (lines(ASK) + '{"role": "assis', [("parse", 2, "error")]),
        (lines("[", json.dumps(ASK) + ",", "]"), [("parse", TRAILING_COMMA_LINE, "error")]),
        (lines(ASK, {**ASK, "content": f"Use\t{KEY}"}), [("secret", 2, "error")]),
        (lines(ASK, {**ASK, "content": 'password = "hunter2!x"'}), [("secret", 2, "error")]),
        (lines({**ASK, "env": {"API_KEY": "q8Zr41LmX0pW"}}), [("secret", 1, "error")]),
        (lines({**ASK, "headers": {"Authorization": "Basic YW5uOmh1bnRlcjI="}}), [("secret", 1, "error")]),
        (lines({**ASK, "env": {"API_KEY": "[masked]", "TOKEN": "$TOKEN"}}), []),
        (json.dumps([{**ASK, "content": KEY}], indent=1), [("secret", 4, "error")]),
        (lines(ASK) + f'{{"role": "user", "content": "{KEY}', [("parse", 2, "error"), ("secret", 2, "error")]),
    ],
)
def test_each_fault_is_found_at_its_line(text, expected, tmp_path):
    (tmp_path / "t.jsonl").write_text(text)
    assert found(tmp_path / "t.jsonl") == expected


def test_gzip_is_read_and_damage_to_it_is_a_finding(tmp_path):
    path, packed = tmp_path / "t.jsonl.gz", gzip.compress(lines(ASK, RESULT).encode())
    path.write_bytes(packed)
    assert found(path) == [("pairing", 2, "error")]
    path.write_bytes(packed[:-9])
    assert found(path) == [("parse", 1, "error")]


@pytest.mark.parametrize("text", ["", "[]", "42", '{"name": "app"}', '{\n// strict\n"strict": true}', "\0\1\2\3\4"])
def test_other_files_are_no_traces(text, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(NoTraceError):
        lint_trace(tmp_path / "other.json")


@pytest.fixture
def small(acmctl):
    Path("run.jsonl").write_bytes((SAMPLES / "coding_run.jsonl").read_bytes())
    assert acmctl("compact", "run.jsonl", "--budget", "4k", "-o", "small.jsonl").code == 0
    return Path("small.jsonl")


def test_an_edited_compaction_has_untrue_lineage(small):
    small.write_bytes(small.read_bytes().replace(b"You are", b"You were", 1))
    assert ("lineage", 1, "error") in found(small)


def test_lineage_without_its_original_is_a_finding(small):
    Path("run.jsonl").unlink()
    [finding] = lint_trace(small)
    assert (finding.rule, finding.level) == ("lineage", "error")
    assert "nothing is at run.jsonl" in finding.message and "--original" not in finding.message


def test_a_call_that_lost_its_result_in_a_compaction_is_an_error(small):
    records = small.read_bytes().splitlines(keepends=True)
    records.remove(next(record for record in records if json.loads(record)["role"] == "tool"))
    small.write_bytes(b"".join(records))
    assert [level for rule, _, level in found(small) if rule == "pairing"] == ["error"]


def test_a_compaction_of_a_compaction_is_a_finding(small, acmctl):
    assert acmctl("compact", small, "--as-original", "--budget", "2k", "-o", "twice.jsonl").code == 0
    assert found("twice.jsonl") == [("recompaction", 1, "error")]
