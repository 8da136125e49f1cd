"""What a checkout's manifests declare: its package manager and its packages."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from acmctl.scanning.checkout.declarations import declared, is_lock, is_manifest, parsed
from acmctl.scanning.checkout.tree import CheckoutTree

LOCKS = {
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_NOT_THE_PROJECT = re.compile(
    r"(?i)(?:^|/)_*(?:examples?|samples?|fixtures?|testdata|templates?|vendor|third.party)_*/"
)


class Manifests:
    """The project's own manifests as they are now. They are read at the first question."""

    def __init__(self, checkout: CheckoutTree) -> None:
        self.checkout = checkout

    @cached_property
    def paths(self) -> list[str]:
        """Every manifest but the lock files, which are large and are read only to settle a doubt."""
        found = filter(is_manifest, self.checkout.files)
        return sorted(path for path in found if not is_lock(path) and not _NOT_THE_PROJECT.search(path))

    @cached_property
    def names(self) -> dict[str, dict[str, list[str]]]:
        """For each declared name, the manifests that declare it and their versions."""
        names: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        for path in self.paths:
            for name, versions in declared(path, self.checkout.text(path)).items():
                names[name][path] = versions
        return names

    def declaring(self, name: str) -> dict[str, list[str]]:
        return self.names.get(name, {})

    def locking(self, name: str, beside: Iterable[str]) -> dict[str, list[str]]:
        """Return the lock files beside those manifests, or at the root, that hold the name, with its versions."""
        folders = {folder for path in beside for folder in ("", posixpath.dirname(path))}
        locks = (path for path in self._locks if posixpath.dirname(path) in folders)
        return {path: found for path in locks if (found := declared(path, self.checkout.text(path)).get(name))}

    @cached_property
    def _locks(self) -> list[str]:
        return sorted(path for path in self.checkout.files if is_lock(path) and is_manifest(path))


def package(checkout: CheckoutTree, path: str) -> dict[str, Any]:
    """A package.json. Empty if it is missing or broken."""
    return parsed(path, checkout.text(path))


def section(checkout: CheckoutTree, path: str, *names: str) -> dict[str, Any]:
    """Those objects of a package.json, merged."""
    parts = map(package(checkout, path).get, names)
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}


def dependencies(checkout: CheckoutTree, path: str) -> dict[str, Any]:
    return section(checkout, path, "peerDependencies", "devDependencies", "dependencies")


def package_manager(checkout: CheckoutTree, folder: str = "") -> tuple[str, str] | None:
    """The folder's package manager and the evidence for it, if it has just one."""
    manifest = posixpath.join(folder, "package.json")
    declared = str(package(checkout, manifest).get("packageManager")).partition("@")[0]
    if declared in LOCKS.values():
        return declared, f"{manifest} names {declared} as its packageManager"
    locks = {manager: name for name, manager in LOCKS.items() if checkout.may_hold(posixpath.join(folder, name))}
    manager = next(iter(locks), "")
    return (manager, f"the only lock file is {locks[manager]}") if len(locks) == 1 else None


def declares(name: str, paths: Iterable[str], checkout: CheckoutTree) -> bool:
    """True if one of the manifests declares the name, as a package or as a part of one such as its owner."""
    return any(name in (one, *one.split("/")) for path in paths for one in declared(path, checkout.text(path)))
