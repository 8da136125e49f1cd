import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from acmctl.check.schemas import SCHEMAS
from acmctl.policy import BUNDLED
from tests.conftest import ROOT, SAMPLES


def errors(name, value):
    return [error.message for error in Draft202012Validator(SCHEMAS[name]()).iter_errors(value)]


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def without(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_committed_schema_is_current(acmctl, name):
    path, printed = f"schemas/{name}.schema.json", json.loads(acmctl("schema", name).out)
    Draft202012Validator.check_schema(printed)
    assert printed == json.loads((ROOT / path).read_bytes()), f"run: acmctl schema {name} > {path}"


@pytest.mark.parametrize(("name", "folder"), [("policy", BUNDLED), ("check", SAMPLES / "checks")])
def test_the_bundled_files_pass(name, folder):
    paths = list(folder.rglob("*.check.yaml" if name == "check" else "*.yaml"))
    assert paths
    for path in paths:
        assert errors(name, yaml.load(path.read_bytes(), DatesAsText)) == [], path


class DatesAsText(yaml.SafeLoader):
    """As YAML 1.2 has it."""


DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_scalar)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("", True),
        ("extends: coding", True),
        ("compact:\nmemory: {rules: }", True),
        ("compact: {weights: {code: 1}, tools: {bash: {cap: 1.5K}, grep: {cap: 200}}}", True),
        ("memory: {kinds: {fact: {lifetime: 90 min, trust: {tool: 0}}}}", True),
        ("extends: [a, b]", False),
        ("compcat: {}", False),
        ("compact: {low_watter: 0.5}", False),
        ("compact: {low_water: 1}", False),
        ("compact: {half_life: }", False),
        ("compact: {kinds: {reslt: {cap: 1k}}}", False),
        ("compact: {tools: {bash: {cap: lots}}}", False),
        ("compact: {tools: {bash: {cap: 0}}}", False),
        ("memory: {keys: {a: {lifetime: soon}}}", False),
        ("memory: {rules: [{pattern: x}]}", False),
        ("memory: {revoke_on: [whim]}", False),
    ],
)
def test_the_policy_schema_agrees_with_the_loader(acmctl, text, valid):
    Path("p.yaml").write_text(text)
    assert acmctl("policy", "show", "p.yaml").code == (0 if valid else 2)
    assert (not errors("policy", yaml.safe_load(text))) == valid


@pytest.mark.parametrize("wrong", [{"trase": "t.jsonl"}, {"trace": {"a": 1}}, {"budgets": ["lots"]}, {"policy": []}])
def test_a_wrong_check_file_fails(wrong):
    assert errors("check", {"trace": "t.jsonl"}) == []
    assert errors("check", {"trace": "t.jsonl"} | wrong)


def test_real_lineage_passes_and_wrong_lineage_fails(acmctl):
    acmctl("compact", SAMPLES / "coding_run.jsonl", "--budget", "8k", "-o", "out.jsonl", "--lineage", "rows.jsonl")
    rows, carried = lines("rows.jsonl"), [record["_acm"] for record in lines("out.jsonl")]
    assert {row["action"] for row in rows} == {"keep", "cut", "drop"}
    assert [error for value in rows + carried for error in errors("lineage", value)] == []
    for wrong in (
        rows[1] | {"action": "shrink"},
        without(rows[1], "reason"),
        rows[0] | {"version": 4},
        rows[0] | {"parts": [{"path": None}]},
        without(rows[0], "version"),
        without(carried[0], "budget"),
        {"segments": [rows[1] | {"kept": "yes"}]},
    ):
        assert errors("lineage", wrong), wrong


def test_the_frozen_ledger_passes_and_wrong_lines_fail():
    frozen = lines(ROOT / "tests" / "memory" / "ledger-v1.jsonl")
    assert [error for line in frozen for error in errors("ledger", line)] == []
    line = frozen[0]
    assert errors("ledger", line | {"type": "later", "value": 3}) == []
    for change in ({"v": 3}, {"value": 3}, {"source": "rumour"}, {"scope": {"planet": "x"}}, {"sum": "x"}):
        assert errors("ledger", line | change), change
    for key in ("v", "type", "id", "at", "recorded_at", "batch", "batch_size", "sum"):
        assert errors("ledger", without(line, key)), key
