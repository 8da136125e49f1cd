"""Excerpts from a checkout: only from inside it, and never from an ignored, binary or secret file."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.base.secrets import MASK, find_secrets

_LARGEST = 2_000_000  # bytes
_AROUND, _PLACES, _WIDTH = 8, 3, 200
_SECRET = re.compile(
    r"(?:^|/)(?:\.(?:git|ssh|aws|gnupg|kube|docker|acmctl)/|\.?secrets/|\.env(?:rc)?\b"
    r"|(?:[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*"
    r"|kubeconfig|auth\.json|service.?account[^/]*\.json)$)"
    r"|(?:secrets?|credentials?)(?:[^/]*\.(?:json|ya?ml|toml|ini|cfg|txt|xml|properties))?$"
    r"|\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)$",
    re.IGNORECASE,
)


def is_secret(path: str) -> bool:
    return bool(_SECRET.search(path))


class Checkout:
    def __init__(self, folder: Path) -> None:
        if not os.path.isdir(folder):  # noqa: PTH112
            raise AcmError(f"{folder}: is not a folder. Give --workspace the root of a checkout, such as `.`.")
        self._folder = folder.resolve()

    def excerpt(self, path: str, places: Iterable[int | str]) -> str:
        """Numbered lines around the first places that are found, else the file's opening. Empty if it is withheld."""
        lines = _masked(self._text(path)).removesuffix("\n").split("\n")
        if lines == [""]:
            return ""
        found = (_line_of(place, lines) for place in dict.fromkeys(places))
        centres = list(dict.fromkeys(filter(None, found)))[:_PLACES] or [_AROUND]
        near = {number for centre in centres for number in range(centre - _AROUND, centre + _AROUND + 1)}
        numbers = sorted(number for number in near if 1 <= number <= len(lines))
        return "\n".join(f"{number}: {lines[number - 1][:_WIDTH]}".rstrip() for number in numbers)

    def _text(self, path: str) -> str:
        """The name and the file that it leads to must both be allowed."""
        try:
            file = (self._folder / path).resolve()
            names = {file.relative_to(self._folder).as_posix()}
            named = Path(os.path.normpath(self._folder / path))
            if named.is_relative_to(self._folder):
                names.add(named.relative_to(self._folder).as_posix())
            if not file.is_file() or file.stat().st_size > _LARGEST or any(map(is_secret, names)):
                return ""
            text = "" if any(map(self._ignored, names)) else file.read_text("utf-8-sig")
        except (OSError, ValueError, RuntimeError):  # outside, unreadable, not UTF-8, or a loop of links
            return ""
        return "" if "\0" in text else text

    def _ignored(self, name: str) -> bool:
        """Git decides. A folder that is no repository borrows an empty one, so that its .gitignore still counts."""
        question = ("check-ignore", "--no-index", "--quiet", "--", f"./{name}")
        if (code := self._git(*question)) > 1:
            with tempfile.TemporaryDirectory() as empty:
                self._git("init", "--bare", empty)
                code = self._git(*question, git_dir=empty)
        return code != 1

    def _git(self, *words: str, git_dir: str | None = None) -> int:
        try:
            return git.run(self._folder, *words, git_dir=git_dir).returncode
        except OSError as error:
            raise AcmError(
                f"--workspace asks git which files are ignored, and that failed ({error}). "
                "Install git, or leave --workspace out."
            ) from None


def _masked(text: str) -> str:
    """The whole file is masked, since a key may span lines, and every line keeps its number."""
    parts, position = [], 0
    for secret in find_secrets(text):
        parts += [text[position : secret.start], MASK, "\n" * text.count("\n", secret.start, secret.end)]
        position = secret.end
    return "".join([*parts, text[position:]])


def _line_of(place: int | str, lines: list[str]) -> int | None:
    if isinstance(place, int):
        return place if place <= len(lines) else None
    return next((number for number, line in enumerate(lines, 1) if place in line), None)
