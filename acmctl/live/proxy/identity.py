"""Digests that tell conversations apart by their content."""

import hashlib
from collections.abc import Sequence
from typing import Any

from acmctl.live.proxy.routes import Route
from acmctl.trace.formats.requests import conversation_opening, unmarked
from acmctl.trace.jsontext import dumps


def opening_digest(route: Route, request: dict[str, Any], user: str) -> str:
    """Return a digest of the sender, the model, the system text and the history up to the user's first message."""
    identity = [route, user, *conversation_opening(request, route.key)]
    return hashlib.sha256(dumps(identity).encode()).hexdigest()


def prefix_digests(opening: str, history: list[Any], known: Sequence[bytes] = ()) -> list[bytes]:
    """Return a digest of each prefix of the history, indexed by its length. `known` has the first ones, if any."""
    digests = list(known) or [bytes.fromhex(opening)]
    for item in history[len(digests) - 1 :]:
        digests.append(hashlib.sha256(digests[-1] + dumps(unmarked(item)).encode()).digest())
    return digests
