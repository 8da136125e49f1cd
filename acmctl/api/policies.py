"""Lists and shows policies, and starts a project's own."""

from pathlib import Path

from acmctl.base.files import read_text
from acmctl.policy import BUNDLED, PROJECT_POLICY, bundled_names
from acmctl.policy import load_policy as load_policy


def available() -> list[tuple[str, bool, str]]:
    """Return each policy's name, whether it is in force, and what it is for."""
    in_force = load_policy().name
    files = {name: BUNDLED / f"{name}.yaml" for name in bundled_names()}
    files.setdefault(in_force, Path(in_force))
    return [(name, name == in_force, _description(path)) for name, path in files.items()]


def settings(policy: str | None) -> list[dict[str, object]]:
    """Return each key of a policy with its value, and the file and line that set it."""
    from acmctl.policy import explain

    return [
        {"key": one.key, "value": one.value, "file": one.origin.file, "line": one.origin.line}
        for one in explain.settings(load_policy(policy).tree)
    ]


def as_yaml(policy: str | None) -> str:
    """Return a policy with all that it extends. Comments say where each value was set."""
    from acmctl.policy import explain

    return "\n".join(explain.yaml_lines(load_policy(policy).tree))


def start(extends: str) -> tuple[Path, Path | None]:
    """Write this folder's policy file. Return it, and the policy of a folder above that it now hides, if any."""
    from acmctl.policy.starter import write_starter

    written = write_starter(extends)
    above = next((path for folder in Path.cwd().parents if (path := folder / PROJECT_POLICY).is_file()), None)
    return written, above if above and above.resolve() != Path(extends).resolve() else None


def _description(path: Path) -> str:
    """Return the first sentence of the comment that opens a policy file, or ""."""
    first = read_text(path).lstrip().partition("\n")[0]
    return first.lstrip("#").strip().partition(". ")[0].rstrip(".") if first.startswith("#") else ""
