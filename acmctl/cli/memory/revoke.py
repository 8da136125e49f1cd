"""acmctl memory revoke"""

import contextlib
import sys
from dataclasses import replace
from typing import Annotated, NamedTuple

import orjson
from typer import Argument, Option

from acmctl.api.ledger import Ledger, is_id_or_ref
from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, read_stream
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import say

_NO_TARGET = (
    "name what to revoke: a key, an id or an entry's whole text. To find it, `acmctl memory list TEXT` searches, "
    "`acmctl memory audit` shows what is stale, and `acmctl memory review` walks through conflicts."
)


class _Target(NamedTuple):
    """A key, id, text or ref to revoke."""

    name: str
    file: str | None = None
    """The session in which a search found the passage."""


def revoke(
    targets: Annotated[
        list[str] | None, Argument(metavar="[KEY|ID|TEXT|REF]...", help="Keys, ids, texts or refs. Else stdin.")
    ] = None,
    replaced_by: Annotated[str | None, Option(metavar="ID|REF", help="What takes their place.")] = None,
    reason: shared.Reason = None,
    actor: shared.Actor = None,
    evidence: shared.EvidenceOption = None,
    scope: shared.Selector = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
) -> None:
    """Take entries out of use. A key covers all of its earlier-dated evidence, whenever that is ingested.

    \b
    Examples:
      acmctl memory revoke db.staging.access --reason "read-only since the audit"
      acmctl memory revoke "Lives in Porto" --replaced-by mem_3f9a1c27b04e
      acmctl memory list heroku --json | acmctl memory revoke
      acmctl memory revoke p_3f9a1c27b0 --reason "a passage that search should not offer"
    """
    given = [
        one for target in targets or ["-"] for one in (_targets_from_stdin() if target == "-" else [_Target(target)])
    ]
    named, files = [one.name for one in given], [one.file for one in given if one.file]
    if not named:
        raise AcmError(_NO_TARGET)
    written = Ledger(ledger, policy, scope).revoke(
        named,
        reason=reason,
        actor=actor,
        evidence=evidence,
        replaced_by=replaced_by,
        paths=files or None,
        dry_run=dry_run,
    )
    standing = [effect for effect in written.effects if effect.change == "supported"]
    duplicated = [one for one in standing if len(one.entry.aliases) > 1 and set(named) & set(one.entry.aliases)]
    changed = [effect for effect in written.effects if effect not in duplicated]
    shared.print_written(written if json else replace(written, effects=changed), json, dry_run)
    for effect in duplicated:
        say(
            f"{effect.entry.id} stays, since another record has the same text. `acmctl memory export --to changes` "
            "lists the duplicate for deletion. To revoke the text itself, name that entry."
        )
    if changed and changed[0].entry.status != "revoked":
        say("warning: that is recorded, but the policy in force does not let a decision revoke this entry")


def _targets_from_stdin() -> list[_Target]:
    """Return the targets that are piped in, or none if standard input is a terminal."""
    if sys.stdin is None or sys.stdin.isatty():
        return []
    text = as_utf8(read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>").decode("utf-8-sig", errors="replace")
    return [target for line in text.split("\n") for target in _targets_in(line.strip())]


def _targets_in(line: str) -> list[_Target]:
    """Return the targets in a line, which holds ids and refs, a row of `--json`, or one key or text."""
    if all(map(is_id_or_ref, line.split())):
        return list(map(_Target, line.split()))
    with contextlib.suppress(ValueError, TypeError, KeyError):
        row = orjson.loads(line)
        return [_Target(str(row["ref"]), row["file"]) if "ref" in row else _Target(str(row["id"]))]
    return [_Target(line)]
