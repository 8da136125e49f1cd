"""Excerpts from a checkout: only from inside it, and never from an ignored, binary or secret file."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.base.secrets import MASK, find_secrets

_MAX_FILE_SIZE = 2_000_000  # bytes
_CONTEXT_LINES, _MAX_PLACES, _MAX_LINE_LENGTH = 8, 3, 200
_SECRET_PATH = re.compile(
    r"(?:^|/)(?:\.(?:git|ssh|aws|gnupg|kube|docker|acmctl)/|\.?secrets/|\.env(?:rc)?\b"
    r"|(?:[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*"
    r"|kubeconfig|auth\.json|service.?account[^/]*\.json)$)"
    r"|(?:secrets?|credentials?)(?:[^/]*\.(?:json|ya?ml|toml|ini|cfg|txt|xml|properties))?$"
    r"|\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)$",
    re.IGNORECASE,
)


def is_secret_file(path: str) -> bool:
    """Return True if a path names a file that usually holds credentials, such as `.env` or `id_rsa`."""
    return bool(_SECRET_PATH.search(path))


class Checkout:
    """A folder of source files from which excerpts may be read safely."""

    def __init__(self, folder: Path) -> None:
        if not os.path.isdir(folder):  # noqa: PTH112
            raise AcmError(f"{folder}: is not a folder. Give --workspace the root of a checkout, such as `.`.")
        self._folder = folder.resolve()

    def excerpt(self, path: str, places: Iterable[int | str]) -> str:
        """Return a file's numbered lines around the first `places` that are found in it, or else its first lines.

        A place is a line number or some text. The result is empty for a file that may not be shown.
        """
        lines = _mask_keeping_lines(self._read_if_allowed(path)).removesuffix("\n").split("\n")
        if lines == [""]:
            return ""
        found = (_line_number(place, lines) for place in dict.fromkeys(places))
        centres = list(dict.fromkeys(filter(None, found)))[:_MAX_PLACES] or [_CONTEXT_LINES]
        near = {number for centre in centres for number in range(centre - _CONTEXT_LINES, centre + _CONTEXT_LINES + 1)}
        numbers = sorted(number for number in near if 1 <= number <= len(lines))
        return "\n".join(f"{number}: {lines[number - 1][:_MAX_LINE_LENGTH]}".rstrip() for number in numbers)

    def _read_if_allowed(self, path: str) -> str:
        """Return a file's text, or nothing if it is outside the checkout, ignored, secret, binary or too large.

        For a link, both its name and its target must be allowed.
        """
        try:
            file = (self._folder / path).resolve()
            names = {file.relative_to(self._folder).as_posix()}
            named = Path(os.path.normpath(self._folder / path))
            if named.is_relative_to(self._folder):
                names.add(named.relative_to(self._folder).as_posix())
            if not file.is_file() or file.stat().st_size > _MAX_FILE_SIZE or any(map(is_secret_file, names)):
                return ""
            text = "" if any(map(self._is_git_ignored, names)) else file.read_text("utf-8-sig")
        except (OSError, ValueError, RuntimeError):  # outside, unreadable, not UTF-8, or a loop of links
            return ""
        return "" if "\0" in text else text

    def _is_git_ignored(self, name: str) -> bool:
        """Return True if git ignores the file. A `.gitignore` counts even in a folder that is no repository."""
        question = ("check-ignore", "--no-index", "--quiet", "--", f"./{name}")
        if (code := self._git_exit_code(*question)) > 1:
            with tempfile.TemporaryDirectory() as empty:
                self._git_exit_code("init", "--bare", empty)
                code = self._git_exit_code(*question, git_dir=empty)
        return code != 1

    def _git_exit_code(self, *words: str, git_dir: str | None = None) -> int:
        """Run git in the checkout, and return its exit code."""
        try:
            return git.run(self._folder, *words, git_dir=git_dir).returncode
        except OSError as error:
            raise AcmError(
                f"--workspace asks git which files are ignored, and that failed ({error}). "
                "Install git, or leave --workspace out."
            ) from None


def _mask_keeping_lines(text: str) -> str:
    """Return the text with secrets masked. Every line keeps its number, even where a secret spans lines."""
    parts, position = [], 0
    for secret in find_secrets(text):
        parts += [text[position : secret.start], MASK, "\n" * text.count("\n", secret.start, secret.end)]
        position = secret.end
    return "".join([*parts, text[position:]])


def _line_number(place: int | str, lines: list[str]) -> int | None:
    """Return the number of the line that `place` gives by its number or its text, or None if there is none."""
    if isinstance(place, int):
        return place if place <= len(lines) else None
    return next((number for number, line in enumerate(lines, 1) if place in line), None)
