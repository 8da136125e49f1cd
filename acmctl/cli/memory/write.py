"""acmctl memory add, restore, archive, confirm and feedback"""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import say


def add(
    key: Annotated[str, Argument(metavar="[KEY]", help="What it is about, such as repo.default_branch.")],
    value: Annotated[str | None, Argument(metavar="VALUE")] = None,
    kind: Annotated[str, Option(metavar="K", help="preference, constraint, fact, task_state or lesson.")] = "fact",
    source: Annotated[str, Option(metavar="S", help="user, tool, system or agent_inference.")] = "user",
    confidence: Annotated[str, Option(metavar="C", help="low, medium or high.")] = "medium",
    at: Annotated[str | None, Option(metavar="TIME", help="When it was observed. Else now.")] = None,
    expires: Annotated[str | None, Option(metavar="TIME", help="A time, or how long it lasts, such as 7d.")] = None,
    depends_on: Annotated[list[str] | None, Option(metavar="KEY|ID", help="It is revoked when that one is.")] = None,
    evidence: shared.EvidenceOption = None,
    scope: shared.Home = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
) -> None:
    """Record that a key has a value. An older value of the key is revoked. A sentence alone is a note.

    \b
    Examples:
      acmctl memory add "Deploys wait for the nightly backup"
      acmctl memory add repo.default_branch trunk --evidence "git symbolic-ref"
    """
    written = Ledger(ledger, policy, scope).add(
        key,
        value,
        kind=kind,
        source=source,
        confidence=confidence,
        at=at,
        expires=expires,
        depends_on=depends_on or (),
        evidence=evidence,
        dry_run=dry_run,
    )
    shared.print_written(written, json, dry_run)


def _decision_command(verb: str, example: str) -> Callable[..., None]:
    """Return a command that calls the ledger's method of this name, and takes its help from that method."""

    def decide(
        targets: Annotated[list[str], Argument(metavar="KEY|ID...", help="Keys, or the ids of entries.")],
        reason: shared.Reason = None,
        actor: shared.Actor = None,
        evidence: shared.EvidenceOption = None,
        scope: shared.Selector = None,
        ledger: shared.LedgerOption = None,
        policy: PolicyOption = None,
        dry_run: shared.DryRun = False,
        json: Json = False,
    ) -> None:
        method = getattr(Ledger(ledger, policy, scope), verb)
        written = method(targets, reason=reason, actor=actor, evidence=evidence, dry_run=dry_run)
        shared.print_written(written, json, dry_run)

    decide.__doc__ = f"{getattr(Ledger, verb).__doc__}\n\n\b\nExample:\n  acmctl memory {verb} {example}"
    return decide


restore = _decision_command("restore", "mem_3f9a1c27b04e")
archive = _decision_command("archive", "task.current")
confirm = _decision_command("confirm", "mem_3f9a1c27b04e")


def feedback(
    target: shared.Target,
    success: Annotated[bool, Option("--success", help="Using it worked.")] = False,
    failure: Annotated[bool, Option("--failure", help="Using it failed.")] = False,
    evidence: shared.EvidenceOption = None,
    scope: shared.Selector = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
) -> None:
    """Record how using an entry went. One that keeps failing is revoked.

    \b
    Example:
      acmctl memory feedback repo.test_command --failure
    """
    if success == failure:
        raise AcmError("pass either --success or --failure.")
    written = Ledger(ledger, policy, scope).feedback(target, success, evidence=evidence, dry_run=dry_run)
    entry = written.entry
    if json or any(effect.before != effect.entry.status for effect in written.effects):
        shared.print_written(written, json, dry_run)
    else:
        print(
            f"  {entry.status:<9}  {shared.format_entry(entry)}  (worked in {entry.successes} of {entry.trials} uses)"
        )
        if dry_run:
            say(shared.DRY_RUN)
