"""Policies: one YAML file with `extends:` and sections for compaction, memory and scans. It runs no code."""

import os
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from acmctl.base.errors import AcmError
from acmctl.base.yamlfile import Keys, Section, Tree, read_yaml, suggest
from acmctl.policy.compact import CompactPolicy, Weights
from acmctl.policy.memory import MemoryPolicy
from acmctl.policy.scan import ScanPolicy

PROJECT_POLICY = Path(".acmctl", "policy.yaml")
_LONGEST_CHAIN = 32
_ADDED_TO = (("compact", "pins"), ("memory", "rules"))  # other lists replace the one that they extend

_PACKAGE = Path(__file__).parent.parent
BUNDLED = _PACKAGE / "policies" if (_PACKAGE / "policies").is_dir() else _PACKAGE.parent / "policies"


class Sections(Section, frozen=True):
    compact: CompactPolicy
    memory: MemoryPolicy
    scan: ScanPolicy


@dataclass(frozen=True)
class Policy:
    """A policy with all that it extends merged in."""

    name: str
    compact: CompactPolicy
    memory: MemoryPolicy
    scan: ScanPolicy
    tree: Tree


PolicyChoice = Policy | str | os.PathLike[str] | None


def bundled_names() -> list[str]:
    """Return the names of the policies that come with acmctl."""
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def load_policy(choice: PolicyChoice = None, folder: Path = Path()) -> Policy:
    """Return a bundled policy by name, or the policy in a file relative to `folder`.

    Without a choice: `.acmctl/policy.yaml` in `folder` or above it, else `default`.
    """
    if isinstance(choice, Policy):
        return choice
    if choice is None:
        found = (place / PROJECT_POLICY for place in (folder, *folder.resolve().parents))
        choice = next((path.resolve() for path in found if path.is_file()), "default")
    if not isinstance(choice, str | os.PathLike):
        raise AcmError(f"policy: expected a bundled policy's name or a path, got {type(choice).__name__}.")
    if isinstance(choice, str) and choice in bundled_names():
        return _bundled_policy(choice)
    return _validated_policy(os.fspath(choice), _read_with_parents(os.fspath(choice), folder, (), "policy"))


@cache
def _bundled_policy(name: str) -> Policy:
    """Return the bundled policy with this name, which is read only once."""
    return _validated_policy(name, _read_with_parents(name, BUNDLED, (), "policy"))


def _validated_policy(name: str, tree: Tree) -> Policy:
    """Return the policy in merged YAML data, with a warning for each weight that has no effect any more."""
    sections = tree.convert(Sections)
    for weight in (field.name for field in msgspec.structs.fields(Weights) if not field.required):
        if getattr(sections.compact.weights, weight) is not None:
            place = tree.origin(("compact", "weights", weight))
            warnings.warn(f"{place}: the weight `{weight}` no longer has an effect. Remove it.", stacklevel=1)
    return Policy(name, sections.compact, sections.memory, sections.scan, tree)


def _read_with_parents(choice: str, folder: Path, chain: tuple[Path, ...], asker: str) -> Tree:
    """Return the YAML data of a policy, merged with all that it extends.

    `chain` holds the files that led here, to detect a loop. `asker` opens any error message.
    """
    bundled = choice in bundled_names()
    path = BUNDLED / f"{choice}.yaml" if bundled else folder / choice
    if not os.path.exists(path):  # noqa: PTH110 (it answers False for a name that no file can have)
        advice = suggest(choice, bundled_names())
        raise AcmError(f"{asker} {choice!r:.300} is neither a file nor a bundled policy. {advice}")
    if path.resolve() in chain:
        raise AcmError(f"{asker} {choice!r} leads back to itself. Remove one `extends`.")
    if len(chain) > _LONGEST_CHAIN:
        raise AcmError(f"{asker} {choice!r} makes a chain of over {_LONGEST_CHAIN} policies. Merge some of them.")
    tree = read_yaml(path, f"policies/{path.name}" if bundled else None)
    if not isinstance(tree.data, dict):
        raise AcmError(f"{path}:1: a policy is a mapping, with keys such as `extends` and `compact`.")
    if bundled and choice == "default":
        return tree
    tree.refuse_unknown(tree.data, ["extends", *Sections.__struct_fields__], ())
    parent, place = tree.data.pop("extends", "default"), tree.origin(("extends",))
    if not isinstance(parent, str):
        raise AcmError(f"{place}: extends: expected the name or path of one policy.")
    base = _read_with_parents(parent, path.parent, (*chain, path.resolve()), f"{place}: extends")
    return _merged(base, tree)


def _merged(base: Tree, own: Tree) -> Tree:
    """Return `base` overridden by `own`. Pins and rules are added to those of `base`; other lists are replaced."""
    inherited: dict[Keys, int] = {}  # how many items stand before a list's own

    def merge(old: Any, new: Any, keys: Keys) -> Any:
        """Return the value at `keys` when `new` overrides `old`."""
        if new is None and isinstance(old, dict | list):  # a heading with all below it commented out
            return old
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: merge(old.get(key), new[key], (*keys, key)) for key in new}
        if keys in _ADDED_TO and isinstance(old, list) and isinstance(new, list):
            inherited[keys] = len(old)
            return old + new
        return new

    def moved(keys: Keys) -> Keys:
        """Return the keys of one of `own`'s values after inherited list items were put before it."""
        before = inherited.get(keys[:2], 0) if len(keys) > 2 else 0
        return (*keys[:2], int(keys[2]) + before, *keys[3:]) if before else keys

    data = merge(base.data, own.data, ())
    return Tree(data, base.origins | {moved(keys): origin for keys, origin in own.origins.items()})
