"""Which passages name something that their repository has since lost. Answers are cached until HEAD moves."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.folders import Cache
from acmctl.base.version import __version__
from acmctl.history.judging.judgement import PassageInExchange
from acmctl.memory.scopes import working_tree

_MAY_NAME = re.compile(r"\w/|\w[._]\w|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")


class _Cached(msgspec.Struct):
    """The proofs that were found for one repository, and the commit and release that they hold for."""

    head: str
    proofs: dict[str, str]
    """By a passage's ref and time. It is empty for one that names nothing which has gone."""


def outdated_proofs(folder: Path, passages: Sequence[PassageInExchange]) -> dict[PassageInExchange, str]:
    """Return, for each passage that git can judge, the proof that it is outdated, or an empty text if it holds."""
    keys = {
        (exchange, one): f"{one.ref} {one.at}" for exchange, one in passages if one.at and _MAY_NAME.search(one.text)
    }
    if not keys or not (root := working_tree(folder)):
        return {}
    from acmctl.base import git

    if not (commit := git.output(root, "rev-parse", "--verify", "HEAD")):
        return {}
    file = Cache.SESSIONS.folder / f"git-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"
    head, known = f"{commit.decode().strip()} {__version__}", {}
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cached = msgspec.json.decode(file.read_bytes(), type=_Cached)
        known = cached.proofs if cached.head == head else {}
    if new := [said for said, key in keys.items() if key not in known]:
        from acmctl.history.judging.lost_names import proofs_against

        known |= zip((keys[said] for said in new), proofs_against(new, root), strict=True)
        with suppress(AcmError):
            write_files({file: msgspec.json.encode(_Cached(head, known))}, 0o600)
    return {said: known[key] for said, key in keys.items()}
