"""`pr.<owner>/<repo>#<n>.state`, for the pull requests that the agent opened or looked at one by one."""

import re
from collections.abc import Iterator

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation
from acmctl.signals.shell import Command

_URL = r"https://[\w.-]+/([\w.-]+/[\w.-]+)/pull/(\d+)"
_ENDS: dict[tuple[str, ...], str] = {("gh", "pr", "merge"): "merged", ("gh", "pr", "close"): "closed"}
_NOT_DONE = re.compile(r"(?i)merge queue|not mergeable|can't be|failed|GraphQL:")


def pull_facts(call: FinishedCall, remote: str) -> Iterator[Observation]:
    """The states that a call shows. `remote` is the checkout's origin, if that is known."""
    if any(command.starts("gh", "pr", "create") for command in call.commands):
        for line in call.lines(rf"^{_URL}$"):
            yield Observation(f"pr.{line[1]}#{line[2]}.state", "open", line[0], kind="task_state")
    asks = [command for command in call.commands if command.starts("gh", "pr")]
    for command in call.reached if call.clean and not _NOT_DONE.search(call.output) else ():
        state = _ENDS.get(command.words[:3])
        waits = {"--auto", "--disable-auto", "--help"} & set(command.words)
        if state and not waits and command is call.commands[-1] and (name := _named(call, command, remote)):
            yield Observation(f"pr.{name}.state", state, " ".join(command.words), kind="task_state")
    views = [command for command in asks if command.starts("gh", "pr", "view")]
    if len(views) == 1 and not any(command.starts("gh", "pr", "list") for command in asks):
        states = list(call.lines(r'(?:"state": ?"|^state:\t)(OPEN|MERGED|CLOSED)\b"?'))
        if len(states) == 1 and (name := _named(call, views[0], remote)):
            state = states[0][1].lower()  # one that was over before the agent first saw it is only history
            replaces = () if state == "open" else ("open", "closed")
            yield Observation(f"pr.{name}.state", state, states[0][0], kind="task_state", replaces=replaces)


def _named(call: FinishedCall, command: Command, remote: str) -> str:
    target = "".join(command.words[3:4])
    urls = call.lines(rf'(?:"url": ?"|^url:\t){_URL}(?:"|$)')
    own = [url for url in urls if not target.isdigit() or url[2] == target]
    if url := re.match(_URL, target) or (own[0] if len(own) == 1 else None):
        return f"{url[1]}#{url[2]}"
    repository = command.option("--repo", "-R") or (remote.partition("/")[2] if call.in_project(command) else "")
    return f"{repository}#{target}" if target.isdigit() and re.fullmatch(r"[\w.-]+/[\w.-]+", repository) else ""
