"""Which project a caller is: on PostgreSQL, and in a copy."""

import contextlib
import pickle
import subprocess
from pathlib import Path

import pytest

from acmctl import Ledger
from acmctl.base.times import now
from acmctl.memory.projects import remote_of


@pytest.fixture
def url(acmctl, postgres):
    return postgres.new_ledger()


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def repo(name, remote=None):
    Path(name).mkdir(parents=True)
    git(name, "init")
    if remote:
        git(name, "remote", "add", "origin", remote)
    return Path(name).resolve()


def folder(name):
    Path(name).mkdir()
    return Path(name).resolve()


def opened(location, caller):
    with contextlib.chdir(caller):
        return Ledger(location)


def seen(location, *callers):
    return [" ".join(sorted(entry.value for entry in opened(location, caller).retrieve())) for caller in callers]


@pytest.mark.parametrize(
    "remote",
    [
        "https://example.com/pay/web",
        "https://ann:hunter2@example.com:8443/Pay/web.git/",
        "https://ann:hunter/2@example.com/pay/web.git",
        "https://example.com/pay/web.git?token=hunter2",
        "git@example.com:pay/web.git",
        "ssh://git@example.com:22/pay/web.git",
    ],
)
def test_every_spelling_of_a_remote_gives_one_name_without_a_login(acmctl, remote):
    assert remote_of(repo("web", remote)) == "example.com/pay/web"


def test_projects_stay_apart_and_a_repository_is_one_project_at_any_path(url):
    web, api, local = repo("web", "git@example.com:pay/web"), repo("api", "git@example.com:pay/api"), repo("local")
    service = folder("service")
    for caller in (web, api, local, service):
        opened(url, caller).add("target", caller.name)
    elsewhere = [repo("other/checkout", "https://example.com/pay/web.git"), repo("clone", str(local)), folder("srv")]
    assert seen(url, web, api, local, service) == ["web", "api", "local", "service"]
    assert seen(url, *elsewhere, repo("new")) == ["web", "local", "service", ""]


def test_a_repository_keeps_its_project_when_it_gains_a_remote_and_passes_it_to_no_other(url):
    web = repo("web")
    opened(url, web).add("a", "early")
    git(web, "remote", "add", "origin", "git@example.com:pay/web")
    assert seen(url, web) == ["early"]
    opened(url, web).add("b", "late")
    git(web, "remote", "set-url", "origin", "git@example.com:pay/api")
    assert seen(url, repo("clone", "git@example.com:pay/web"), web) == ["early late", ""]


@pytest.mark.parametrize("home", ["web/.acmctl", "shared"])
def test_each_copy_answers_as_its_source_did(url, postgres, home):
    callers = [repo("web", "git@example.com:pay/web"), repo("second", "git@example.com:pay/web"), repo("api")]
    callers += [folder("notes"), folder("shared")]
    source = Path(home, "ledger.jsonl").resolve()
    for caller in callers:
        opened(source, caller).add("target", caller.name)
    for target in (url, folder("backup") / "a.jsonl", callers[2] / "b.jsonl", postgres.new_ledger()):
        assert Ledger(source).copy(target) == 5
        assert seen(target, *callers, repo(f"new{len(list(Path().iterdir()))}")) == [*(c.name for c in callers), ""]
        source = target


def test_a_copy_of_a_repositorys_ledger_serves_its_clones_and_services_but_no_other_repository(url):
    web = repo("web", "git@example.com:pay/web")
    Path("web/AGENTS.md").write_text("- Never deploy on Fridays.\n")
    opened(None, web).ingest(web / "AGENTS.md")
    waiting = opened(url, web)
    assert len(waiting.retrieve()) == 0
    opened(None, web).copy(url)
    assert (len(waiting.retrieve()), waiting.ingest(web / "AGENTS.md").events) == (1, 0)
    others = repo("clone", "https://example.com/pay/web"), folder("service"), repo("api", "git@example.com:pay/api")
    assert list(map(bool, seen(url, *others))) == [True, True, False]


def test_a_database_copied_into_one_of_its_repositories_and_back_keeps_its_projects(url, postgres):
    web, service = repo("web", "git@example.com:pay/web"), folder("service")
    for caller in (web, service):
        opened(url, caller).add("target", caller.name)
    Ledger(url).copy(web / ".acmctl/ledger.jsonl")
    opened(None, web).copy(back := postgres.new_ledger())
    assert seen(web / ".acmctl/ledger.jsonl", web, service) == seen(back, web, service) == ["web", "service"]


@pytest.fixture
def shared_by_all(url, postgres):
    """A database as 0.2.0 left it, with a rule in the project `.` and no recorded project."""
    Path("AGENTS.md").write_text("- Never deploy on Fridays.\n")
    Ledger(url).ingest("AGENTS.md")
    postgres.run("DELETE FROM acmctl_events WHERE line::jsonb ->> 'type' = 'project'", url)
    return url


def test_a_database_in_which_every_caller_was_one_project_stays_so(shared_by_all, postgres):
    web, api = repo("web", "git@example.com:pay/web"), repo("api")
    Path("AGENTS.md").rename(web / "AGENTS.md")
    assert opened(shared_by_all, web).ingest(web / "AGENTS.md").events == 0
    opened(shared_by_all, api).add("city", "Oslo")
    copies = [folder("backup") / "copy.jsonl", postgres.new_ledger()]
    for copy in copies:
        Ledger(shared_by_all).copy(copy)
    for location in (shared_by_all, *copies):
        assert [len(opened(location, caller).retrieve()) for caller in (web, api, ".")] == [2, 2, 2]


def test_such_a_database_becomes_one_repositorys_through_its_own_ledger(shared_by_all, postgres):
    web, api = repo("web", "git@example.com:pay/web"), repo("api")
    Ledger(shared_by_all).copy(web / ".acmctl/ledger.jsonl")
    opened(None, web).copy(new := postgres.new_ledger())
    assert list(map(bool, seen(new, web, api))) == [True, False]


def test_a_worker_process_knows_the_recorded_projects(url):
    web = repo("web")
    opened(None, web).add("city", "Oslo")
    opened(None, web).copy(url)
    assert pickle.loads(pickle.dumps(Ledger(url)._defaults)).project_of(web) == "."


def test_reading_and_a_dry_run_record_no_project(url):
    Ledger(url).add("city", "Oslo")
    before, ledger = Ledger(url)._store.dump(), opened(url, repo("web"))
    ledger.retrieve()
    ledger.add("city", "Rome", dry_run=True)
    assert Ledger(url)._store.dump() == before


def test_a_copy_still_knows_the_rules_file_that_a_rule_came_from(url):
    web, first, back = repo("web"), folder("shared") / "first.jsonl", folder("backup") / "back.jsonl"
    (rules := web / "AGENTS.md").write_text("- Never deploy on Fridays.\n")
    opened(first, web).ingest(rules)
    assert [Ledger(first).copy(url), Ledger(first).copy(url), Ledger(url).copy(back)] == [1, 0, 1]
    assert [opened(copy, web).ingest(rules).events for copy in (url, back)] == [0, 0]
    rules.write_text("- Never push to main.\n")
    for copy in (url, back):
        opened(copy, web).ingest(rules)
        assert seen(copy, web) == ["Never push to main."]


@pytest.mark.parametrize("make", [repo, folder])
@pytest.mark.parametrize("source", ["web/.acmctl/ledger.jsonl", "shared/ledger.jsonl"])
@pytest.mark.parametrize("target", ["backup/copy.jsonl", "web/copy.jsonl", "shared/copy.jsonl"])
def test_a_copy_to_another_file_still_knows_its_rules_files(acmctl, make, source, target):
    web, source, target = make("web"), Path(source).resolve(), Path(target).resolve()
    (rules := web / "CLAUDE.md").write_text("- Never deploy on Fridays.\n\n@style.md\n")
    (web / "style.md").write_text("- Never use tabs.\n")
    opened(source, web).ingest(rules)
    Ledger(source).copy(target)
    assert opened(target, web).ingest(rules).events == 0
    rules.write_text("- Never push to main.\n")
    opened(target, web).ingest(rules)
    assert [entry.value for entry in opened(target, web).list()] == ["Never push to main."]


@pytest.mark.parametrize("location", ["web/.acmctl/ledger.jsonl", "shared/ledger.jsonl"])
def test_a_deleted_files_rule_is_withheld_at_once_unless_someone_else_stated_it(acmctl, location):
    web = repo("web")
    (rules := web / "AGENTS.md").write_text("- Never deploy on Fridays.\n- Never push to main.\n")
    ledger = opened(Path(location).resolve(), web)
    ledger.ingest(rules)
    ledger.add(ledger.list(text="main")[0].key, "Never push to main.", kind="constraint")
    rules.rename(web / "away")
    assert [entry.value for entry in ledger.retrieve()] == ["Never push to main."]
    assert len(ledger.retrieve(as_of=now())) == 2
    (web / "away").rename(rules)
    assert len(ledger.retrieve()) == 2


def test_a_ledger_deployed_without_its_repository_keeps_its_rules(acmctl):
    web, service = repo("web"), folder("service")
    (rules := web / "AGENTS.md").write_text("- Never deploy on Fridays.\n")
    opened(None, web).ingest(rules)
    (web / ".acmctl").rename(service / ".acmctl")
    assert seen(None, service) == ["Never deploy on Fridays."]
