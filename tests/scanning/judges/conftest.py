import pytest

from acmctl.scanning import pairs


@pytest.fixture(autouse=True)
def by_words(request, monkeypatch):
    """Pairs are picked without the embedding model, unless the test asks for it."""
    if "embeddings" not in request.fixturenames:
        monkeypatch.setattr(pairs, "_load_embedding_model", lambda warn: None)


@pytest.fixture(scope="session")
def embeddings():
    """Loaded before any test's empty home is set, so that the usual cache is used."""
    return pairs._load_embedding_model(None) or pytest.skip("the embedding model is not at hand")
