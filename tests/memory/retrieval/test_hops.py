import pytest

from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.memory.retrieval.hops import KeyFinder
from tests.memory.retrieval.test_retrieval import keys

CHAIN = {"db.primary": "pg-7", "host.pg-7.rack": "R12", "rack.r12.site": "Oslo", "site.oslo.contact": "Ingrid"}


@pytest.fixture
def chain(ledger):
    for key, value in {**CHAIN, "host.pg-70.rack": "R99"}.items():
        ledger.add(key, value)
    return ledger


@pytest.mark.parametrize("hops", range(5))
def test_each_hop_follows_one_more_value(chain, hops):
    assert keys(chain.retrieve("primary", hops=hops)) == list(CHAIN)[: hops + 1]
    assert keys(chain.retrieve(key="db.*", hops=hops)) == list(CHAIN)[: hops + 1]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("ACME Inc.", {"Acme Inc..owner"}),
        ("Acme", set()),
        ("src/app.py", {"file.src/app.py"}),
        ("see db.host, first.", {"db.host"}),
        ("서울", {"지점.서울.담당"}),
        ("note", set()),
        ("*", set()),
    ],
)
def test_a_value_names_whole_parts_of_keys(value, named):
    assert (
        KeyFinder(["Acme Inc..owner", "file.src/app.py", "db.host", "지점.서울.담당", "note.0123abcd"]).keys(value)
        == named
    )


def test_a_value_may_name_an_id(chain):
    chain.add("pointer", f"as in {chain.add('far', 'away').entry.id}")
    assert keys(chain.retrieve(key="pointer", hops=1)) == ["pointer", "far"]


def test_only_the_values_in_force_are_followed(chain):
    chain.add("host.pg-7.rack", "R99")
    assert [entry.value for entry in chain.retrieve("primary", hops=3)] == ["pg-7", "R99"]
    chain.revoke("host.pg-7.rack")
    assert keys(chain.retrieve("primary", hops=3)) == ["db.primary"]


def test_a_chain_does_not_pass_through_another_scope(chain):
    chain.add("site.oslo.spare", "pg-70", scope="user=ann")
    assert "host.pg-70.rack" in keys(chain.retrieve("primary", hops=4, scope="user=ann"))
    assert keys(chain.retrieve("primary", hops=4, scope="user=bob")) == list(CHAIN)


def test_a_cycle_ends(chain):
    chain.add("site.oslo.contact", "db")
    assert keys(chain.retrieve(key="db.primary", hops=10**9)) == list(CHAIN)


def test_hops_keep_to_the_limit_and_the_budget(chain):
    assert keys(chain.retrieve("primary", hops=3, limit=2)) == list(CHAIN)[:2]
    found = chain.retrieve("primary", hops=3, budget=45)
    assert tokenizer_for().count(found.text) <= 45
    assert found and found.left_out and len(found) + found.left_out == 4


def test_the_branch_that_the_query_speaks_of_comes_first(chain):
    chain.add("host.pg-7.vendor", "Initech")
    for word in ("vendor", "rack"):
        assert keys(chain.retrieve(f"{word} of the primary db", hops=1, limit=2))[1] == f"host.pg-7.{word}"


def test_explain_says_by_which_entry(chain):
    told = chain.retrieve("primary", hops=2, explain=True).explanations
    assert told[2].reason == f"named by the value of {told[1].entry.id} (host.pg-7.rack)"


def test_the_command_follows_hops(chain, acmctl):
    done = acmctl("memory", "retrieve", "primary", "--hops", "2", "--ledger", str(chain.path))
    assert "- rack.r12.site: Oslo" in done.out and "Ingrid" not in done.out


@pytest.mark.parametrize(("query", "hops"), [("primary", -1), (None, 1), (" ", 1)])
def test_hops_need_a_count_and_a_start(chain, query, hops):
    with pytest.raises(AcmError, match="to start from"):
        chain.retrieve(query, hops=hops)
