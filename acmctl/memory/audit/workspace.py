"""What a checkout shows of an entry. Its files are only read, and none of its code is run."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.secrets import MASK, mask
from acmctl.base.words import words
from acmctl.memory.entries import Entry
from acmctl.memory.events import LONGEST_QUOTE, Scope
from acmctl.memory.scopes import CallerDefaults, working_tree
from acmctl.scanning.checkout import CheckoutTree, ScannedLine, manifests, missing_names
from acmctl.scanning.checkout.scanned_line import LONGEST_LINE
from acmctl.scanning.checkout.words import LARGEST_FILE
from acmctl.scanning.lines import read_lines, silenced

_PATH = re.compile(r"(?:\./)?(?:[\w.-]+/)+[\w.-]*\w\.[A-Za-z]\w{0,7}")
_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun) run (\w[\w:-]*)(?: -.*)?")
_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^\s"]+)', re.MULTILINE)
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([\w-]+(?:\.[\w-]+)+)(?::\d+(?=/))?[:/]+(.+?)(?:\.git)?/?")


@dataclass(frozen=True)
class CheckoutEvidence:
    """What a checkout shows for or against an entry."""

    message: str
    value: str | None = None
    """What the key's value is now. None if the entry has merely lost its ground."""
    rules_file: str | None = None
    """The rules file that the entry has left."""
    is_certain: bool = True


class Workspace:
    """A checkout against which entries are checked."""

    def __init__(self, folder: Path, defaults: CallerDefaults) -> None:
        if not os.path.isdir(folder):  # noqa: PTH112
            raise AcmError(f"{folder}: is not a folder. Give --workspace the root of a checkout, such as `.`.")
        self.folder, self._home = folder.resolve(), defaults.home
        top = defaults.home if self.folder.is_relative_to(defaults.home) else self.folder
        self._root = working_tree(self.folder) or top
        self._own_scope: Scope = {"project": defaults.project_of(self.folder), "checkout": self._root.as_posix()}
        self._checkout = CheckoutTree(self._root)
        self._texts: dict[Path, str | None] = {}
        self._words: dict[Path, str] = {}

    def _owns(self, entry: Entry) -> bool:
        """Return True if the entry's scope names this project or checkout, and no other."""
        named = [level for level in self._own_scope if level in entry.scope]
        return bool(named) and all(entry.scope[level] == self._own_scope[level] for level in named)

    def evidence_by_entry(self, entries: Sequence[Entry]) -> dict[str, list[CheckoutEvidence]]:
        """Return the checkout's evidence for or against each entry of its own project, by id."""
        own = list(filter(self._owns, entries))
        seen = {entry.id: self._evidence_for(entry) for entry in own}
        passages = [passage for entry in own if not seen[entry.id] for passage in self._passages(entry)]
        for finding in missing_names(passages, self._checkout) if passages else ():
            proof = f" ({finding.evidence})" if finding.level == "error" else ""
            seen[finding.file].append(CheckoutEvidence(mask(finding.message + proof), is_certain=False))
        return seen

    def _evidence_for(self, entry: Entry) -> list[CheckoutEvidence]:
        """Return the checkout's evidence about the entry's rules files, value, quote or named path."""
        if left := self._left_rules_files(entry):
            return left
        if entry.applies_to:  # the manifests at the root say nothing about a folder's rule
            return []
        seen = self._current_value(entry) or self._lost_quote(entry) or self._missing_path_or_script(entry)
        return [seen] if seen else []

    def _current_value(self, entry: Entry) -> CheckoutEvidence | None:
        """Return the value that the checkout shows for a known key such as `repo.remote`, or None."""
        match entry.key:
            case "repo.default_branch" if re.fullmatch(r"[\w./-]+", entry.value):
                return self._default_branch(entry)
            case "repo.remote" if own := _remote(entry.value):
                url = _ORIGIN.search(self._text(self._root / ".git/config") or "")
                if now := url and _remote(url[1]):
                    return CheckoutEvidence(f"origin is {now}", entry.value if now.lower() == own.lower() else now)
            case "repo.go_module":
                if line := re.search(r'^module\s+"?([^\s"]+)', self._text(self._root / "go.mod") or "", re.MULTILINE):
                    return CheckoutEvidence(f"go.mod names the module {line[1]}", line[1])
            case "repo.package_manager" if entry.value.lower() in manifests.LOCKS.values():
                if manager := manifests.package_manager(self._checkout):
                    return CheckoutEvidence(manager[1], manager[0])
        return None

    def _default_branch(self, entry: Entry) -> CheckoutEvidence | None:
        """Return the branch that origin/HEAD points to, or None if that is unknown or may be out of date."""
        head = self._root / ".git/refs/remotes/origin/HEAD"
        if not (target := re.match(r"ref: refs/remotes/origin/(\S+)", self._text(head) or "")):
            return None
        # A fetch does not move origin/HEAD, so an old one is no evidence against a branch that the remote has.
        packed = f" refs/remotes/origin/{entry.value}\n" in (self._text(self._root / ".git/packed-refs") or "")
        known = packed or self._exists(head.parent / entry.value)
        if known and head.stat().st_mtime < entry.confirmed_at.timestamp():
            return None
        return CheckoutEvidence(f"origin/HEAD points to {target[1]}", target[1])

    def _left_rules_files(self, entry: Entry) -> list[CheckoutEvidence]:
        """Return evidence for each rules file that no longer contains the entry's quote."""
        quotes = {evidence.file: evidence.quote for evidence in entry.evidence}
        return [
            CheckoutEvidence(f"{name} no longer holds it", rules_file=name)
            for name in entry.rules_files
            if (quote := quotes.get(name)) and self._lacks_quote(self._home / name, quote)
        ]

    def _lost_quote(self, entry: Entry) -> CheckoutEvidence | None:
        """Return evidence if no file that the entry quotes still has the quote. Traces are not checked."""
        if entry.rules_files or not entry.evidence:
            return None
        for evidence in entry.evidence:
            file, quote = evidence.file, evidence.quote
            if evidence.segment or not file or not quote or re.search(r"\.(jsonl?|gz)$|^<|^-$", file):
                return None
            if not self._lacks_quote(self._home / file, quote):
                return None
        return CheckoutEvidence(f"{entry.evidence[-1].file} no longer holds the words quoted")

    def _missing_path_or_script(self, entry: Entry) -> CheckoutEvidence | None:
        """Return evidence if the entry's whole value is a path or a package script that does not exist."""
        name, is_certain = entry.value.strip(), entry.kind == "fact" and not entry.rules_files
        if _PATH.fullmatch(name) and not re.search("branch|remote|module|url", entry.key):
            if self._exists(self._root / Path(name).parts[0]) and self._exists(self._root / name) is False:
                return CheckoutEvidence(f"{name} does not exist", is_certain=is_certain)
        elif (script := _SCRIPT.fullmatch(name)) and self._lacks_script(script[1], script[2]):
            return CheckoutEvidence(
                f"package.json has no script {script[2]}", is_certain=is_certain and entry.key.startswith("repo.")
            )
        return None

    def _lacks_script(self, manager: str, name: str) -> bool:
        """Return True if the package manager would certainly not find a script of this name."""
        scripts, programs = (
            manifests.section(self._checkout, "package.json", "scripts"),
            self._root / "node_modules/.bin",
        )
        if not scripts or name in scripts:
            return False
        # yarn and bun also run the programs of dependencies.
        return manager in ("npm", "pnpm") or bool(self._exists(programs) and self._exists(programs / name) is False)

    def _passages(self, entry: Entry) -> Iterator[ScannedLine]:
        """Yield the lines of the entry's value for the scan to check, with the entry's id as their file."""
        if len(entry.value.split()) > 1 and not _SCRIPT.fullmatch(entry.value):
            path = next((self._checkout.relative(self._home / name) for name in entry.rules_files), None)
            quote = next((one.quote for one in entry.evidence if one.file in entry.rules_files and one.quote), "")
            if not silenced(quote, ()):
                lines = (line for line in read_lines(entry.value) if len(line.text) <= LONGEST_LINE)
                yield from (ScannedLine(line, entry.id, entry.created_at.timestamp(), path) for line in lines)

    def _lacks_quote(self, path: Path, quote: str) -> bool:
        """Return True if the file no longer has the quote's words. Markup and line breaks are ignored."""
        if (text := self._text(path)) is None:
            return self._exists(path) is False
        if path not in self._words:
            self._words[path] = f" {' '.join(words(text))} "
        whole = quote if len(quote) < LONGEST_QUOTE else quote.rpartition(" ")[0]
        parts = filter(None, map(words, re.split(f"{re.escape(MASK)}|\\S*…\\S*", whole)))
        return any(f" {' '.join(part)} " not in self._words[path] for part in parts)

    def _exists(self, path: Path) -> bool | None:
        """Return whether the path exists, or None if that cannot be told, as for a path outside the folder."""
        try:
            if not path.resolve().is_relative_to(self.folder):
                return None
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (OSError, ValueError, RuntimeError):
            return None
        return True

    def _text(self, path: Path) -> str | None:
        """Return the file's text, or None if it is missing, too large, unreadable or outside the folder."""
        if path not in self._texts:
            self._texts[path] = None
            with contextlib.suppress(OSError, UnicodeError):
                if self._exists(path) and path.is_file() and path.stat().st_size <= LARGEST_FILE:
                    self._texts[path] = path.read_text("utf-8-sig")
        return self._texts[path]


def _remote(url: str) -> str | None:
    """Return the URL as host/owner/repo without credentials, or None if it has no such form."""
    match = _REMOTE.fullmatch(url.strip())
    return f"{match[1]}/{match[2]}" if match else None
