import pytest
from hypothesis import given
from hypothesis import strategies as st

from acmctl.scanning.judges.protocol import TextPair, is_quoted_from
from acmctl.scanning.judges.rules import decide


def judge(older, newer):
    return next(decide([TextPair(older, newer)]))


CLASH = [
    ("Do not call `active_shop`.", "Always call `active_shop`."),
    ("Test with jest", "Test with vitest"),
    ("Test timeout is 30 seconds", "Test timeout is 60 seconds"),
    ("Use a non-root user", "Never use a non-root user"),
    ("Always squash commits before merging.", "Never squash commits before merging."),
    ("Plays the cello in an amateur orchestra", "No longer plays the cello"),
    ("User likes jazz", "User dislikes jazz"),
    ("Eats meat", "Doesn’t eat meat"),
    ("Has a library card", "Cancelled the library card"),
    ("신문을 구독함", "신문을 더 이상 구독하지 않음"),
    ("The API listens on port 8080", "The API now listens on port 9000"),
    ("Rent is 1,200 euros per month", "Monthly rent is 1350 euros"),
    ("Has two children", "Has 3 children"),
    ("Sessions end after 30 minutes", "Sessions end after 45 minutes"),
    ("Audit logs expire after 30 days", "Audit log storage is 90 days"),
    ("We use Node 18.", "Use Node 22."),
    ("Runs on Go 1.19", "Requires Go 1.22 or newer"),
    ("Use `npm`.", "Use **pnpm**, not npm."),
    ("Indent with tabs", "Indent with spaces"),
    ("Name columns in snake_case", "Name columns in camelCase"),
    ("The database is MySQL", "The database is Postgres"),
    ("The default branch is master", "main is the default branch"),
    ("Lives in Turin", "Lives in New Haven"),
    ("Uses Evernote for notes", "Switched from Evernote to Obsidian"),
    ("Be kind. Telemetry is enabled.", "Telemetry is disabled. Ask first."),
]
BOTH_HOLD = [
    ("Do not call `active_shop`.", "Call `Active.shop` (never `active_shop`)."),
    ("Never use blocking calls", "Use non blocking calls"),
    ("Do not use locks", "Use lock-free queues"),
    ("Test on Node 20", "Test on Node 22"),
    ("Drafts are private. They expire.", "Posts are kept. They do not expire."),
    ("Shop: built with Vue. The port is 3000.", "Admin: built with Vue. The port is 4000."),
    ("Use Node 22.", "Use Node 22.4.1"),
    ("Requires Python 3.10+", "Runs Python 3.12"),
    ("Python 3.11 is supported", "Python 3.12 is supported"),
    ("The admin app listens on port 3000", "The shop app listens on port 4000"),
    ("The timeout is 30 seconds", "The upload timeout is 300 seconds"),
    ("The limit is 5", "The price is 9"),
    ("Swims 2 km every morning", "Husband swims 3 km every morning"),
    ("Visited Rome in 2019", "Visited Rome in 2023"),
    ("Bought 2 tickets", "Bought 4 tickets"),
    ("Phase 1 is complete", "Phase 2 is complete"),
    ("See issue #12", "See issue #14"),
    ("Has 1,000 followers", "Has 1000 followers"),
    ("Never push to main", "Push to feature branches"),
    ("Do not mock the database", "Mock the database only in unit tests"),
    ("Don't skip tests unless asked", "Skip tests"),
    ("Uncle has asthma", "Does not have asthma"),
    ("Never use npm", "Never use yarn"),
    ("Don't use npm", "Use pnpm, not npm"),
    ("Use tabs for Makefiles", "Use spaces for YAML"),
    ("Use npm for the docs site", "Use pnpm"),
    ("Uses MySQL", "Also uses SQLite"),
    ("Test SQLite and Postgres: `just test`", "Test SQLite: `just test-sqlite`"),
    ("Run tests with pytest", "Run tests with make test"),
    ("Lives in Turin", "Aunt lives in Oslo"),
    ("Likes jazz", "Likes opera"),
    ("Stopped using Evernote", "Switched from Evernote to Obsidian"),
]


@pytest.mark.parametrize(("older", "newer"), CLASH)
def test_a_denial_or_another_choice_is_a_contradiction(older, newer):
    verdict = judge(older, newer)
    assert verdict.contradicts
    assert verdict.reason


@pytest.mark.parametrize(("one", "other"), BOTH_HOLD)
def test_it_is_silent_where_both_can_hold(one, other):
    assert not judge(one, other).contradicts
    assert not judge(other, one).contradicts


_WORDS = st.sampled_from(sorted({word for pair in CLASH + BOTH_HOLD for word in " ".join(pair).split()}))
# Without colons, because statements under different labels are not compared.
_TEXTS = st.lists(_WORDS | st.text(max_size=4), max_size=8).map(lambda words: " ".join(words).replace(":", ""))


@given(_TEXTS, _TEXTS)
def test_its_quotes_stand_in_the_statements(older, newer):
    verdict = judge(f"{older}. Use npm.", f"{newer}.\n Use  pnpm.")
    assert verdict.contradicts
    assert is_quoted_from(verdict.older_quote, f"{older}. Use npm.")
    assert is_quoted_from(verdict.newer_quote, f"{newer}. Use pnpm.")
