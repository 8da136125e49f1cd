"""acmctl policy"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from acmctl.base.escaping import safe
from acmctl.base.files import read_text
from acmctl.cli.options import Json
from acmctl.cli.terminal import print_row, say
from acmctl.policy import BUNDLED, PROJECT_POLICY, bundled_names, explain, load_policy
from acmctl.policy.starter import write_starter

HELP = """List and show policies, and start your own.

\b
Examples:
  acmctl policy list
  acmctl policy init --extends coding
  acmctl policy show
"""

command = Typer(help=HELP, rich_markup_mode=None, no_args_is_help=True)


@command.command("list")
def list_policies(json: Json = False) -> None:
    """List the bundled policies, and mark the one in force.

    \b
    Example:
      acmctl policy list
    """
    from acmctl.cli.tables import print_table

    in_force = load_policy().name
    files = {name: BUNDLED / f"{name}.yaml" for name in bundled_names()}
    files.setdefault(in_force, Path(in_force))
    rows = [(name, name == in_force, _about(path)) for name, path in files.items()]
    if json:
        for name, used, about in rows:
            print_row({"name": name, "in_force": used, "about": about})
    else:
        cells = [(name, "yes" if used else "", about) for name, used, about in rows]
        print_table(["policy", "in force", "about"], cells)


@command.command()
def show(
    policy: Annotated[
        str | None, Argument(metavar="[P]", help="A bundled policy's name or a file. Else the one in force.")
    ] = None,
    json: Json = False,
) -> None:
    """Print a policy with all that it extends. Comments say where each value was set.

    \b
    Examples:
      acmctl policy show coding
      acmctl policy show --json
    """
    tree = load_policy(policy).tree
    if json:
        for one in explain.settings(tree):
            print_row({"key": one.key, "value": one.value, "file": one.origin.file, "line": one.origin.line})
    else:
        print(safe("\n".join(explain.yaml_lines(tree))))


@command.command()
def init(
    extends: Annotated[str, Option(metavar="P", help="The bundled policy or file to start from.")] = "default",
) -> None:
    """Write .acmctl/policy.yaml, unless it exists.

    \b
    Example:
      acmctl policy init --extends coding
    """
    say(f"Wrote {write_starter(extends).as_posix()}. It applies in this folder and below.")
    above = next((path for folder in Path.cwd().parents if (path := folder / PROJECT_POLICY).is_file()), None)
    if above and above.resolve() != Path(extends).resolve():
        say(f"warning: it hides {above}. To build on that one, name it under `extends`.")


def _about(path: Path) -> str:
    """The first sentence of the comment that opens the file."""
    first = read_text(path).lstrip().partition("\n")[0]
    return first.lstrip("#").strip().partition(". ")[0].rstrip(".") if first.startswith("#") else ""
