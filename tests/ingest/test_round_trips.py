"""Export, scan, revoke, apply the changes and export again, with the stores' own libraries and no network."""

import json
import zlib
from pathlib import Path

import pytest

from acmctl import Ledger, scan

TEXTS = [("ann", "Has 2 cats"), ("bo", "Has 2 cats"), ("ann", "Has 3 cats")]


@pytest.fixture(autouse=True)
def offline(acmctl, monkeypatch, tmp_path):
    for name, value in {"MEM0_TELEMETRY": "False", "MEM0_DIR": tmp_path, "LANGSMITH_TRACING": "false"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr("socket.socket.connect", lambda *arguments: pytest.fail("a store used the network"))


def round_trip(export, delete):
    """The active entries at the end."""
    ledger = Ledger("ledger.jsonl")
    ledger.ingest(export(), snapshot=True)
    Path("export.json").write_text(json.dumps([getattr(one, "dict", lambda one=one: one)() for one in export()]))
    [finding] = scan("export.json").findings
    ledger.revoke(finding.ids[0], replaced_by=finding.ids[1])
    for line in ledger.export("changes").splitlines():
        delete(json.loads(line))
    assert len(export()) == 2
    ledger.ingest(export(), snapshot=True)
    assert ledger.export("changes") == ""
    return sorted((entry.scope["user"], entry.value) for entry in ledger.list())


def test_langgraph():
    from langgraph.store.memory import InMemoryStore

    store = InMemoryStore()
    for number, (user, text) in enumerate(TEXTS):
        store.put(("memories", user), str(number), {"memory": text})
    left = round_trip(
        lambda: store.search((), limit=100), lambda row: store.delete(tuple(row["namespace"]), row["key"])
    )
    assert left == sorted(TEXTS[1:])


def test_mem0(tmp_path):
    mem0 = pytest.importorskip("mem0", reason="mem0 is in the dependency group `stores`")
    from langchain_core.embeddings import Embeddings

    class Hashes(Embeddings):
        def embed_query(self, text):
            return [float(byte) for byte in zlib.crc32(text.encode()).to_bytes(4)]

        def embed_documents(self, texts):
            return [*map(self.embed_query, texts)]

    vectors = {"provider": "qdrant", "config": {"path": str(tmp_path / "qdrant"), "embedding_model_dims": 4}}
    embedder = {"provider": "langchain", "config": {"model": Hashes()}}
    llm = {"provider": "openai", "config": {"api_key": "unused"}}
    store = mem0.Memory.from_config({"vector_store": vectors, "embedder": embedder, "llm": llm})
    for user, text in TEXTS:
        store.add(text, user_id=user, infer=False)

    def export():
        return [row for user in ("ann", "bo") for row in store.get_all(filters={"user_id": user}, top_k=100)["results"]]

    assert round_trip(export, lambda row: store.delete(row["id"])) == sorted(TEXTS[1:])
