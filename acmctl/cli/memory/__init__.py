"""acmctl memory"""

from collections.abc import Callable

from typer import Typer

from acmctl.cli.memory import audit, diff, export, read, review, revoke, rewrite, scan, write

HELP = """Look after what an agent remembers.

\b
Examples:
  acmctl memory scan
  acmctl memory add repo.default_branch trunk
  acmctl memory audit
  acmctl memory revoke repo.default_branch --reason "renamed"
"""

command = Typer(help=HELP, rich_markup_mode=None, no_args_is_help=True)
verbs: dict[str, Callable[..., None]] = {
    "scan": scan.scan,
    "add": write.add,
    "list": read.list_entries,
    "history": read.history,
    "audit": audit.audit,
    "review": review.review,
    "retrieve": read.retrieve,
    "diff": diff.diff,
    "revoke": revoke.revoke,
    **write.DECISIONS,
    "feedback": write.feedback,
    "export": export.export,
    "purge": rewrite.purge,
    "repair": rewrite.repair,
    "copy": rewrite.copy,
}
for name, verb in verbs.items():
    command.command(name)(verb)
