"""How a repository is recognised on any machine, and which project a ledger knows it as."""

import re
from collections.abc import Mapping
from pathlib import Path

ProjectNames = Mapping[str, str]
"""The project recorded for each place: a repository's remote, a folder's path, or one of the two below."""
NO_REPOSITORY = "(no repository)"
EVERYWHERE = "(everywhere)"

_NETWORK_URL = re.compile(r"[\w+.-]+://(?:.*@)?(\[.*\]|[^:/]+)(?::\d*)?/+([^?#]*).*")
_SSH_ADDRESS = re.compile(r"(?:[^/]*@)?([^:/]{2,}):(?!//)/*(.*)")


def remote_of(repository: Path) -> str | None:
    """Return the address of `origin` or else the first remote, as in `example.com/pay/web`, or None."""
    from acmctl.base import git  # slow to import, and seldom needed

    listing = git.output(repository, "config", "-z", "--local", "--get-regexp", r"^remote\..*\.url$", timeout=5)
    remotes = [setting.partition("\n") for setting in git.names(listing)]
    urls = [url for key, _, url in sorted(remotes, key=lambda remote: remote[0] != "remote.origin.url") if url]
    return remote_name(urls[0], repository) if urls else None


def remote_name(url: str, repository: Path) -> str:
    """Return a remote's address without its protocol, login, port or `.git`."""
    if address := _NETWORK_URL.fullmatch(url) or _SSH_ADDRESS.fullmatch(url):
        name = f"{address[1]}/{address[2]}".lower()
    else:
        name = (repository / url.removeprefix("file://")).resolve().as_posix()
    return name.rstrip("/").removesuffix(".git").rstrip("/")


def recorded_project(names: ProjectNames, path: str, remote: str | None) -> str | None:
    """Return the project recorded for the repository or folder at `path`, or None.

    A repository that gains a remote keeps its project. Another that later lies at the same path does not inherit it.
    """
    by_path = names.get(path)
    places = [place for place, name in names.items() if name == by_path and place != NO_REPOSITORY]
    if remote and not all(Path(place).is_absolute() for place in places):
        by_path = None
    return names.get(EVERYWHERE) or by_path or (names.get(remote) if remote else None)
