import pytest

from acmctl.base import extras
from tests.scanning.judges.exports import clashing, export

LONG = (
    "The river rose and the town watched it. " * 14 + "Ann left.",
    "Ann perhaps stayed. " + "Nobody slept that night at all. " * 12,
)


@pytest.fixture(scope="session")
def model():
    """Loaded before any test's empty home is set, so that the usual cache is used."""
    pytest.importorskip("safetensors", reason="the extra `local` is not installed")
    from acmctl.scanning.judges.local import load_entailment

    return load_entailment("")


def test_the_network_agrees_with_the_reference_implementation(model):
    pairs = [("The shop opens at nine", "The shop opens at ten"), ("Keeps bees", "Owns a canoe"), LONG]
    # From transformers 5.27, with each text cut to 128 tokens. The last pair is long enough to share distance buckets.
    assert model.contradiction(pairs) == pytest.approx([0.9992, 0.8206, 0.0032], rel=0.03)


def test_a_verdict_does_not_depend_on_its_batch(model):
    pair = ("Keeps bees", "Owns a canoe")
    assert model.contradiction([LONG, pair])[1] == pytest.approx(model.contradiction([pair])[0], abs=1e-3)


def test_it_finds_what_rules_cannot(model, embeddings, acmctl):
    path = export(ann=["Is single", "Plays the oboe", "Is married", "Plays the oboe in a wind quintet"])
    assert clashing(acmctl("memory", "scan", path, "--json")) == []
    assert clashing(acmctl("memory", "scan", path, "--json", "--judge", "local")) == [("ann0", "ann2")]


def test_a_missing_model_is_named(model, acmctl, monkeypatch):
    monkeypatch.setenv("ACMCTL_JUDGE_MODEL", "nowhere")
    done = acmctl("memory", "scan", export(ann=["Sails a boat", "Sold the boat"]), "--judge", "local")
    assert done.code == 2
    assert "cannot load its model" in done.err


def test_a_missing_extra_is_named(acmctl, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    done = acmctl("memory", "scan", export(ann=["Sails a boat"]), "--judge", "local")
    assert done.code == 2
    assert "'.[local]'" in done.err


def test_rules_files_are_left_to_the_rules_judge(model, acmctl, monkeypatch, tmp_path):
    monkeypatch.setenv("ACMCTL_JUDGE_MODEL", "nowhere")  # asking the model would fail
    (tmp_path / "AGENTS.md").write_text("- Always indent with tabs.\n- Always indent with spaces.\n")
    acmctl("ingest", "AGENTS.md")
    for command in ("scan", "audit"):
        done = acmctl("memory", command, "--json", "--judge", "local")
        assert (done.code, [row["type"] for row in done.rows]) == (0, ["contradiction"])
