"""Finds the facts `repo.remote` and `repo.default_branch` in the output of git and gh."""

import re
from collections.abc import Iterator

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation

_NAME = r"(\w[\w./+@#-]*?)"
_URL = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?|[\w.-]+@)?([\w-]+(?:\.[\w-]+)+)(?::\d+/|[:/])([\w.-]+(?:/[\w.-]+)+)/?"
)


def remote(url: str, quote: str) -> Iterator[Observation]:
    """Yield a `repo.remote` observation for the URL, if it is the address of a hosted repository."""
    if parts := _URL.fullmatch(url):
        yield Observation("repo.remote", f"{parts[1].lower()}/{parts[2].removesuffix('.git')}", quote)


def git_facts(call: FinishedCall) -> Iterator[Observation]:
    """Yield what the call shows about the repository's remote and default branch."""
    yield from _remotes(call)
    yield from _default_branch(call)


def _remotes(call: FinishedCall) -> Iterator[Observation]:
    """Yield the address of `origin`, if the call printed it or pushed to it."""
    if call.at_root("git", "remote"):
        for line in call.lines(r"^origin\s+(\S+) \(fetch\)"):
            yield from remote(line[1], line[0])
    asks = call.at_root("git", "remote", "get-url", "origin") or call.at_root(
        "git", "config", "--get", "remote.origin.url"
    )
    if asks and _is_single_command(call):
        yield from remote(call.output.strip(), call.output.strip())
    pushes = call.at_root("git", "push")
    if pushes and all(push.operands(2)[:1] in ([], ["origin"]) for push in pushes):
        for line in call.lines(r"^To (\S+)$"):
            yield from remote(line[1], line[0])


def _default_branch(call: FinishedCall) -> Iterator[Observation]:
    """Yield the default branch, if the call asked git or gh for it."""
    forms = []
    if call.at_root("git", "branch"):
        forms.append(rf"^ +(?:remotes/)?origin/HEAD +-> origin/{_NAME}$")
    if call.at_root("git", "remote", "show", "origin"):
        forms.append(rf"^ *HEAD branch: {_NAME}$")
    if any("refs/remotes/origin/HEAD" in command.words for command in call.at_root("git", "symbolic-ref")):
        forms.append(rf"^(?:refs/remotes/)?origin/{_NAME}$")
    views = call.at_root("gh", "repo", "view")
    if views and all(view.words[3:4] == ("--json",) for view in views):
        forms.append(rf'"defaultBranchRef":\s*\{{\s*"name":\s*"{_NAME}"')
    for line in call.lines("|".join(forms)) if forms else ():
        yield Observation("repo.default_branch", line[line.lastindex or 0], line[0].strip())


def _is_single_command(call: FinishedCall) -> bool:
    """Return True if the call succeeded and ran just one command, not counting `cd`."""
    return call.clean and sum(not command.starts("cd") for command in call.commands) == 1
