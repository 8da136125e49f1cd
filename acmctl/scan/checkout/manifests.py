"""What a checkout's manifests declare: its package manager and its packages."""

import contextlib
import posixpath
from typing import Any

import orjson

from acmctl.scan.checkout.tree import CheckoutTree

LOCKS = {
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}


def package(checkout: CheckoutTree, path: str) -> dict[str, Any]:
    """A package.json. Empty if it is missing or broken."""
    with contextlib.suppress(orjson.JSONDecodeError):
        if isinstance(fields := orjson.loads(checkout.text(path)), dict):
            return fields
    return {}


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
