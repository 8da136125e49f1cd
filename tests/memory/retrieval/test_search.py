import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from acmctl import Ledger
from acmctl.base.errors import AcmError
from acmctl.policy import load_policy
from tests.conftest import file_only

MODEL = load_policy("semantic").memory.retrieval.model


def keys(found):
    return [entry.key for entry in found]


def vectors(ledger):
    with closing(sqlite3.connect(f"{ledger.path}.index")) as db:
        return [row[0] for row in db.execute("SELECT vector FROM vectors")]


def on_disk(ledger):
    return b"".join(data for _, data in ledger._store.contents())


def with_model(name):
    Path("model.yaml").write_text(f"memory:\n  retrieval:\n    model: '{name}'\n")
    return "model.yaml"


@pytest.fixture(scope="session")
def model():
    """Loaded before any test's empty home is set, so that the usual cache is used."""
    semantic = pytest.importorskip("acmctl.base.embeddings", reason="the extra `semantic` is not installed")
    try:
        return semantic.load_model(MODEL)
    except AcmError as error:
        pytest.skip(str(error))


@pytest.fixture
def meaning(model, ledger):
    ledger.add("user.pet", "a golden retriever called Rex")
    ledger.add("db.engine", "PostgreSQL 16")
    return Ledger(ledger.path, "semantic")


def test_a_word_of_the_evidence_finds_an_entry_but_counts_for_less(ledger):
    for number in range(4):
        ledger.add(f"other.{number}", "nothing to see")
    ledger.add("b", "invoices", evidence="Tuesday")
    ledger.add("a", "Tuesday", evidence="invoices")
    assert keys(ledger.retrieve("invoices")) == ["b", "a"]
    assert keys(ledger.retrieve("Tuesday")) == ["a", "b"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_earliest_evidence_is_searched_in_whatever_order_it_came(ledger, order):
    for at, evidence in [("2025-01-01", "walrus"), ("2025-02-01", "heron")][::order]:
        ledger.add("port", "8080", at=at, evidence=evidence)
    assert keys(ledger.retrieve("walrus")) == keys(ledger.retrieve("8080")) == ["port"]
    assert not ledger.retrieve("heron")


def test_evidence_is_not_searched_across_scopes_or_after_a_purge(ledger):
    ledger.add("city", "Oslo", evidence="walrus", scope="user=ann")
    ledger.add("city", "Oslo", scope="user=bob")
    assert keys(ledger.retrieve("walrus", scope="user=ann")) == ["city"]
    assert not ledger.retrieve("walrus", scope="user=bob")
    ledger.purge(scope="user=ann")
    assert not ledger.retrieve("walrus", scope="user=ann")
    assert b"walru" not in on_disk(ledger)


@file_only
def test_the_default_policy_imports_nothing_of_the_extra(ledger):
    ledger.add("port", "8080")
    script = "import acmctl, sys; assert acmctl.Ledger('ledger.jsonl').retrieve('8080'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"}.intersection(loaded)


def test_a_missing_extra_is_named(acmctl, monkeypatch):
    acmctl("memory", "add", "port", "8080")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = acmctl("memory", "retrieve", "port", "--policy", "semantic")
    assert done.code == 2
    assert "'.[semantic]'" in done.err


@pytest.mark.parametrize("name", ["./absent", "damaged", "not a name"])
def test_a_model_that_cannot_be_loaded_is_an_error_with_the_way_out(acmctl, name):
    pytest.importorskip("acmctl.memory.retrieval.semantic", reason="the extra `semantic` is not installed")
    acmctl("memory", "add", "port", "8080")
    Path("damaged").mkdir()
    for file in ("tokenizer.json", "model.onnx"):
        Path("damaged", file).write_text("?")
    done = acmctl("memory", "retrieve", "port", "--policy", with_model(name))
    assert done.code == 2
    assert f"{name!r} cannot be loaded" in done.err
    assert "memory.retrieval.model" in done.err


def test_meaning_finds_what_words_miss_and_nothing_unrelated(meaning, ledger):
    assert not ledger.retrieve("dog")
    assert keys(meaning.retrieve("dog")) == ["user.pet"]
    assert keys(meaning.retrieve("which database")) == ["db.engine"]
    assert not meaning.retrieve("volcano eruptions")


def test_a_model_is_loaded_from_a_folder(meaning):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache(MODEL, "tokenizer.json")).parent
    assert keys(Ledger(meaning.path, with_model(folder)).retrieve("dog")) == ["user.pet"]


def test_meaning_obeys_status_and_scope(meaning):
    meaning.revoke("user.pet")
    meaning.add("ann.pet", "a poodle", scope="user=ann")
    assert keys(meaning.retrieve("dog", scope="user=ann")) == ["ann.pet"]
    assert not meaning.retrieve("dog", scope="user=bob")


@file_only
def test_an_entry_is_embedded_once_even_if_the_ledger_is_reordered(meaning, model, monkeypatch):
    meaning.retrieve("dog")
    meaning.path.write_bytes(b"".join(reversed(meaning.path.read_bytes().splitlines(keepends=True))))
    meaning.add("port", "8080")
    texts, embed = [], model.embed
    monkeypatch.setattr(model, "embed", lambda text: texts.append(text) or embed(text))
    assert keys(meaning.retrieve("dog")) == ["user.pet"]
    assert texts == ["port 8080", "dog"]


@pytest.mark.parametrize("elsewhere", [False, True])
@file_only
def test_a_purge_erases_the_vector_even_when_another_clone_made_it(meaning, elsewhere):
    meaning.retrieve("dog")
    before = vectors(meaning)
    assert all(vector in on_disk(meaning) for vector in before)
    if elsewhere:
        Path("clone.jsonl").write_bytes(meaning.path.read_bytes())
        Ledger("clone.jsonl").purge("user.pet")
        meaning.path.write_bytes(Path("clone.jsonl").read_bytes())
    else:
        meaning.purge("user.pet")
    assert not meaning.retrieve("dog")
    assert len(before) == 2
    assert [vector for vector in before if vector in on_disk(meaning)] == vectors(meaning) != before
