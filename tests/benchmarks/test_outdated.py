from acmctl.scanning import pairs
from benchmarks.outdated import Score, scores


def test_only_a_labelled_pair_counts_as_right(monkeypatch):
    monkeypatch.setattr(pairs, "_load_embedding_model", lambda warn: None)
    told = [
        ("a", "Lives in Turin", "2"),
        ("a", "Sails a boat", "3"),
        ("a", "Lives in Oslo", None),
        ("a", "Sold the boat", None),
        ("b", "Has 2 goats", None),
        ("b", "Has 3 goats", None),
    ]
    rows = [
        {"store": store, "id": str(n), "text": text, "date": f"2025-01-0{n + 1}", "outdated_by": newer}
        for n, (store, text, newer) in enumerate(told)
    ]
    by_store, _, rules = scores(rows, ["rules"])
    assert by_store == Score("knows the labels", true=2, right=2, findings=2, asked=3)
    assert rules == Score("rules", true=2, right=1, findings=2)
