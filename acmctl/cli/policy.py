"""acmctl policy"""

from typing import Annotated

from typer import Argument, Option, Typer

from acmctl.api import policies
from acmctl.base.escaping import safe
from acmctl.cli.options import Json
from acmctl.cli.terminal import print_row, say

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

    rows = policies.available()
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
    if json:
        for row in policies.settings(policy):
            print_row(row)
    else:
        print(safe(policies.as_yaml(policy)))


@command.command()
def init(
    extends: Annotated[str, Option(metavar="P", help="The bundled policy or file to start from.")] = "default",
) -> None:
    """Write .acmctl/policy.yaml, unless it exists.

    \b
    Example:
      acmctl policy init --extends coding
    """
    written, above = policies.start(extends)
    say(f"Wrote {written.as_posix()}. It applies in this folder and below.")
    if above:
        say(f"warning: it hides {above}. To build on that one, name it under `extends`.")
