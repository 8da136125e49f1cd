import pytest

import acmctl


@pytest.mark.parametrize("name", acmctl.__all__)
def test_every_exported_name_loads(name):
    assert getattr(acmctl, name)


def test_what_the_api_returns_has_an_exported_type(tmp_path):
    ledger = acmctl.Ledger(tmp_path / "ledger.jsonl")
    assert type(ledger.add("a.b", "c")) is acmctl.Written
    assert type(ledger.ingest(b'{"key": "a.c", "value": "d"}')) is acmctl.Ingested
    assert type(ledger.retrieve()) is acmctl.Retrieved
    assert type(ledger.audit()) is acmctl.Audit
    assert type(ledger.diff("append-only")) is acmctl.Diff
    [row] = acmctl.compact([{"role": "user", "content": "Hello."}]).lineage
    assert set(row) == acmctl.Row.__required_keys__
