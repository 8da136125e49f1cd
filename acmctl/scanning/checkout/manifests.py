"""Reads a checkout's manifests, such as package.json, for its packages and its package manager."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from acmctl.scanning.checkout.declarations import declared_versions, is_lock, is_manifest, parse_fields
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
    """The project's own manifests as they are now, without those of examples. They are read when first needed."""

    def __init__(self, checkout: CheckoutTree) -> None:
        self.checkout = checkout

    @cached_property
    def paths(self) -> list[str]:
        """The paths of the manifests. Lock files are left out, because they are large and seldom needed."""
        found = filter(is_manifest, self.checkout.files)
        return sorted(path for path in found if not is_lock(path) and not _NOT_THE_PROJECT.search(path))

    @cached_property
    def names(self) -> dict[str, dict[str, list[str]]]:
        """For each declared name, the manifests that declare it and their versions."""
        names: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        for path in self.paths:
            for name, versions in declared_versions(path, self.checkout.text(path)).items():
                names[name][path] = versions
        return names

    def declaring(self, name: str) -> dict[str, list[str]]:
        """Return the manifests that declare the name, each with the versions that it gives."""
        return self.names.get(name, {})

    def locked_versions(self, name: str, beside: Iterable[str]) -> dict[str, list[str]]:
        """Return the versions of the name in each lock file at the root or in the folder of a manifest in `beside`."""
        folders = {folder for path in beside for folder in ("", posixpath.dirname(path))}
        locks = (path for path in self._lock_files if posixpath.dirname(path) in folders)
        return {path: found for path in locks if (found := declared_versions(path, self.checkout.text(path)).get(name))}

    @cached_property
    def _lock_files(self) -> list[str]:
        """The paths of the lock files whose format we can read."""
        return sorted(path for path in self.checkout.files if is_lock(path) and is_manifest(path))


def read_package_json(checkout: CheckoutTree, path: str) -> dict[str, Any]:
    """Return the fields of the package.json at `path`, or none if it is missing or broken."""
    return parse_fields(path, checkout.text(path))


def section(checkout: CheckoutTree, path: str, *names: str) -> dict[str, Any]:
    """Return the named objects of the package.json at `path`, such as "scripts", merged into one."""
    parts = map(read_package_json(checkout, path).get, names)
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}


def npm_dependencies(checkout: CheckoutTree, path: str) -> dict[str, Any]:
    """Return the dependencies of the package.json at `path`, with its peer and development dependencies."""
    return section(checkout, path, "peerDependencies", "devDependencies", "dependencies")


def package_manager(checkout: CheckoutTree, folder: str = "") -> tuple[str, str] | None:
    """Return the folder's JavaScript package manager and a phrase of evidence, or None if it has none or several."""
    manifest = posixpath.join(folder, "package.json")
    declared = str(read_package_json(checkout, manifest).get("packageManager")).partition("@")[0]
    if declared in LOCKS.values():
        return declared, f"{manifest} names {declared} as its packageManager"
    locks = {manager: name for name, manager in LOCKS.items() if checkout.may_exist(posixpath.join(folder, name))}
    manager = next(iter(locks), "")
    return (manager, f"the only lock file is {locks[manager]}") if len(locks) == 1 else None


def declares(name: str, paths: Iterable[str], checkout: CheckoutTree) -> bool:
    """Return True if one of the manifests declares the name, as a package or as a part of a package's path."""
    return any(name in (one, *one.split("/")) for path in paths for one in declared_versions(path, checkout.text(path)))
