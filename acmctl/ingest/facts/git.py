"""`repo.branch`, `repo.remote` and `repo.default_branch`."""

import re
from collections.abc import Iterator

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation

_NAME = r"(\w[\w./+@#-]*?)"
_SWITCHED = rf"^(?:Switched to (?:a new |and reset )?branch|Already on) '{_NAME}'$"
_URL = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?|[\w.-]+@)?([\w-]+(?:\.[\w-]+)+)(?::\d+/|[:/])([\w.-]+(?:/[\w.-]+)+)/?"
)
_QUIET = frozenset({"git", "cd", "echo", "pwd", "head", "tail", "ls"})  # these print no Markdown


def branch(name: str, quote: str) -> Iterator[Observation]:
    if name and name != "HEAD":
        yield Observation("repo.branch", name, quote, level="checkout")


def remote(url: str, quote: str) -> Iterator[Observation]:
    if parts := _URL.fullmatch(url):
        yield Observation("repo.remote", f"{parts[1].lower()}/{parts[2].removesuffix('.git')}", quote)


def git_facts(call: FinishedCall) -> Iterator[Observation]:
    yield from _branches(call)
    yield from _remotes(call)
    yield from _default_branch(call)


def _branches(call: FinishedCall) -> Iterator[Observation]:
    statuses = call.at_root("git", "status")
    switches = call.at_root("git", "switch") + call.at_root("git", "checkout")
    forms = [_SWITCHED] if switches else []
    if statuses:
        forms.append(rf"^On branch {_NAME}$")
    if any({"-sb", "-b", "--branch"} & set(status.words) for status in statuses):
        alone = all(command.words[0] in _QUIET and command.words[1:2] != ("show",) for command in call.commands)
        if alone or call.commands[0] in statuses:  # among other output, only the first line is surely no heading
            start = "^" if alone else r"\A"
            forms.append(rf"{start}## {_NAME}(?:\.\.\.\S+(?: \[.*\])?)?$")
    asks = call.at_root("git", "branch", "--show-current") or call.at_root("git", "rev-parse", "--abbrev-ref", "HEAD")
    if asks and _only(call):
        forms.append(rf"\A{_NAME}\s*\Z")
    for line in list(call.lines("|".join(forms)))[-1:] if forms else ():
        yield from branch(line[line.lastindex or 0], line[0].strip())


def _remotes(call: FinishedCall) -> Iterator[Observation]:
    if call.at_root("git", "remote"):
        for line in call.lines(r"^origin\s+(\S+) \(fetch\)"):
            yield from remote(line[1], line[0])
    asks = call.at_root("git", "remote", "get-url", "origin") or call.at_root(
        "git", "config", "--get", "remote.origin.url"
    )
    if asks and _only(call):
        yield from remote(call.output.strip(), call.output.strip())
    pushes = call.at_root("git", "push")
    if pushes and all(push.operands(2)[:1] in ([], ["origin"]) for push in pushes):
        for line in call.lines(r"^To (\S+)$"):
            yield from remote(line[1], line[0])


def _default_branch(call: FinishedCall) -> Iterator[Observation]:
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


def _only(call: FinishedCall) -> bool:
    """Whether one command printed all the output."""
    return call.clean and sum(not command.starts("cd") for command in call.commands) == 1
