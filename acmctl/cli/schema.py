"""acmctl schema"""

import json
from collections.abc import Callable

from typer import Typer

from acmctl.check.schemas import SCHEMAS

HELP = """Print the JSON Schema of a file that acmctl reads or writes.

\b
Example:
  acmctl schema policy > policy.schema.json
"""


def _schema_command(name: str) -> Callable[[], None]:
    """Return a command function that prints the JSON Schema with this name."""
    return lambda: print(json.dumps(SCHEMAS[name](), indent=2))


command = Typer(help=HELP, rich_markup_mode=None, no_args_is_help=True)
for name, build in SCHEMAS.items():
    example = f"\b\nExample:\n  acmctl schema {name} > {name}.schema.json"
    command.command(name, help=f"{build.__doc__}\n\n{example}")(_schema_command(name))
