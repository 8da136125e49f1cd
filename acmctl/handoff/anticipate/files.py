"""Which files come next. Each clue adds to a file's score and fades with the steps since."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from acmctl.signals.actions import PATH, action
from acmctl.signals.dialogue import Dialogue
from acmctl.signals.harness import workdir_of
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.runs import Run, checks
from acmctl.signals.shell import UNKNOWN, resolve, split
from acmctl.trace.model import Segment, cached_on_segment


class ClueKind(Enum):
    """How a file came up in the conversation, as far as the ranking depends on it."""

    EDITED = auto()
    READ = auto()
    IN_OUTPUT = auto()
    OTHER = auto()


_CLUE_BY_VERB = {
    "edit": (1.6, "edited", ClueKind.EDITED),
    "write": (0.8, "written", ClueKind.OTHER),
    "read": (1.1, "read", ClueKind.READ),
    "search": (1.3, "searched", ClueKind.OTHER),
    "run": (0.35, "named in a command", ClueKind.OTHER),
}
"""For each verb of a call, the weight, the reason and the kind of the clue to its files."""
_SUFFIX = re.compile(
    r"\.(?:pyi?|ipynb|go|mod|rs|[cm]?[jt]sx?|vue|svelte|java|kt|scala|swift|rb|php|cs|[ch](?:pp)?|cc|exs?|lua|dart|zig|R"
    r"|sh|sql|proto|tf|html|s?css|mdx?|rst|txt|json|ya?ml|toml|ini|cfg|xml|gradle|csv)$"
)
_NOT_PROJECT_FILE = re.compile(
    r"site-packages/|dist-packages/|node_modules/|^/(?:usr|dev|proc)/|^(?:Node|Next|Vue)\.js$"
)
_LINE = re.compile(r'(?::|", line |\(|#L)(\d{1,7})')
_TEST_NAME = re.compile(r"\b[tT]est\w{2,}")
_TEST_MARK = re.compile(r"^test_|(?:[._](?:test|spec)|Test)(?=\.\w+$)")
_TASK_FILES = {"make": "Makefile", "just": "justfile", "mise": "mise.toml", "mvn": "pom.xml", "tox": "tox.ini"}
_TASK_FILES |= dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json")
_DIFF_SIDE = re.compile(r"^(diff --git|---|\+\+\+) [ab]/(\S+)(?: b/\S+)?", re.MULTILINE)
_MAX_SEARCHED = 20_000  # characters of a text in which names are looked for


class Clue(NamedTuple):
    """One reason to expect that a file will be needed. `reason` is only for showing to the user."""

    path: str
    weight: float
    reason: str
    segment: Segment
    place: int | str | None = None
    """A line's number, or words that stand in it."""
    failing: bool = False
    """It comes from a check that still fails."""
    kind: ClueKind = ClueKind.OTHER


@dataclass
class File:
    """A file that the conversation names, with the clues that it will be needed."""

    path: str
    clues: list[Clue] = field(default_factory=list)
    """The strongest first."""

    @property
    def score(self) -> float:
        """Return the sum of the strongest clues' weights, in which each further clue counts for less."""
        return sum(clue.weight / rank**0.25 for rank, clue in enumerate(self.clues[:8], 1))


def rank_files(segments: list[Segment], dialogue: Dialogue, failures: list[Run], root: str) -> list[File]:
    """Return the files that the conversation names, the likeliest to be needed first."""
    clues = [*_clues_from_tools(segments), *_clues_from_dialogue(segments, dialogue)]
    for run in failures:
        clues += [
            clue._replace(failing=bool(checks(run.command))) for clue in _clues_from_failure(run, segments[-1].turn)
        ]
    clues = [clue._replace(path=_resolve_name(clue.path, clue.segment, root)) for clue in clues]
    prefix = root.rstrip("/") + "/" if root else ""
    plain = {clue.path: posixpath.normpath(clue.path).removeprefix(prefix) for clue in clues}
    weights: dict[str, float] = defaultdict(float)
    for clue in clues:
        weights[plain[clue.path]] += clue.weight
    opened = (_resolve_name(path, segment, root) for segment in segments for path in _opened_paths(segment))
    used = {plain[path] for path in opened if path in plain}
    spelling = _full_paths(weights, used)
    files: dict[str, File] = {}
    for clue in sorted(clues, key=lambda clue: (-clue.weight, -clue.segment.index)):
        path = spelling[plain[clue.path]]
        files.setdefault(path, File(path)).clues.append(clue)
    _pair_with_tests(list(files.values()), segments[-1].turn)
    return sorted(filter(_can_be_found, files.values()), key=lambda file: -file.score)


def _resolve_name(name: str, segment: Segment, root: str) -> str:
    """Return the path of a file name. A bare name in a command or its output lies in the folder where that ran."""
    folder = _command_folder(segment)
    if "/" in name or folder == UNKNOWN or (posixpath.isabs(folder) and not root):  # that may be the root itself
        return name
    return posixpath.normpath(posixpath.join(folder, name))


@cached_on_segment
def _command_folder(segment: Segment) -> str:
    """Return the folder in which a call's command ran, relative to the working directory, or `UNKNOWN`."""
    if segment.kind == "result" and segment.partner:
        return _command_folder(segment.partner)
    start = resolve(".", workdir_of(segment) or ".")
    commands = split(action(segment).command, start)
    folders = {command.folder for command in commands if not command.starts("cd")}
    return folders.pop() if len(folders) == 1 else UNKNOWN


def _can_be_found(file: File) -> bool:
    """True unless the file is a bare name that only appeared in some output, and so could be in any folder."""
    return "/" in file.path or any(clue.kind is not ClueKind.IN_OUTPUT for clue in file.clues)


def _pair_with_tests(files: list[File], now: int) -> None:
    """Add a clue to the test of each edited source, and to the source of each edited test."""
    families = defaultdict(list)
    for file in files:
        families[_TEST_MARK.sub("", posixpath.basename(file.path))].append(file)
    for family in families.values():
        for file in family:
            if edit := next((clue.segment for clue in file.clues if clue.kind is ClueKind.EDITED), None):
                for other in family:
                    if posixpath.basename(other.path) != posixpath.basename(file.path):
                        weight = 0.8 * recency_weight(now - edit.turn)
                        other.clues.append(Clue(other.path, weight, f"goes with {file.path}, which was edited", edit))
                        other.clues.sort(key=lambda clue: -clue.weight)


def recency_weight(steps: int, half: float = 2) -> float:
    """Return 1 for the newest step, and a half for one that is `half` steps old."""
    return half / (half + steps)


def _opened_paths(segment: Segment) -> tuple[str, ...]:
    """Return the paths that a call reads, edits or writes."""
    return action(segment).paths if action(segment).verb in ("read", "edit", "write") else ()


def _full_paths(weights: dict[str, float], used: set[str]) -> dict[str, str]:
    """Return a map from each path to the likeliest longer path that ends in it, such as `a.py` to `src/a.py`.

    A path in `used` was opened under that very name, and mostly maps to itself.
    """
    by_name = defaultdict(list)
    for path in sorted(weights, key=lambda path: (path not in used, -weights[path])):
        by_name[posixpath.basename(path)].append(path)
    spelling: dict[str, str] = {}
    for path in sorted(weights, key=len, reverse=True):
        longer = (other for other in by_name[posixpath.basename(path)] if other.endswith("/" + path))
        full = next((other for other in longer if path not in used or (other[0] == "/" and "/" in path)), path)
        spelling[path] = spelling.get(full, full)
    return spelling


def _files_in_text(text: str) -> dict[str, int | None]:
    """Return the files that a text names, each with the first line given for it."""
    names: dict[str, int | None] = {}
    for match in PATH.finditer(text):
        if _SUFFIX.search(match[0]) and not _NOT_PROJECT_FILE.search(match[0]) and not match[0].startswith("//"):
            line = _LINE.match(text, match.end())
            name = match[0].removeprefix("@").removeprefix(".../")  # a mention, and a path that git shortened
            names[name] = names.get(name) or (int(line[1]) if line else None)
    return names


def _files_in_command(line: str) -> dict[str, int | None]:
    """Return the files that a shell line names outside its comments, here-documents and `sed` scripts."""
    words = (
        word.partition("<<")[0]
        for command in split(line)
        for word in (*command.words, command.writes, command.appends)
        if not command.starts("sed") or PATH.fullmatch(word)
    )
    return _files_in_text(" ".join(words)[:_MAX_SEARCHED])


@cached_on_segment
def _files_in_segment(segment: Segment) -> dict[str, int | None]:
    """Return the files that the start of a segment names, each with the first line given for it."""
    return _files_in_text(_DIFF_SIDE.sub(r"\1 \2", segment.text[:_MAX_SEARCHED]))


def _clues_from_tools(segments: list[Segment]) -> Iterator[Clue]:
    """Yield a clue for each file that a call uses or that a recent result names."""
    for segment in segments:
        age, done = segments[-1].turn - segment.turn, action(segment)
        if done.verb in _CLUE_BY_VERB and (segment.kind == "call" or not segment.partner):
            weight, reason, kind = _CLUE_BY_VERB[done.verb]
            place = max(done.added.splitlines()[:20], key=len, default="").strip() or None
            for path in dict.fromkeys([*done.paths, *_files_in_command(done.command)]):
                if _SUFFIX.search(path) or (path.strip() and path in _opened_paths(segment)):
                    yield Clue(path, weight * recency_weight(age), reason, segment, place, kind=kind)
        if segment.kind == "result" and age < 12 and done.verb != "plan":
            names = _files_in_segment(segment)
            weight = {"search": 0.8, "run": 0.2, "other": 0.6}.get(done.verb, 0.1) * recency_weight(age, 1)
            if done.verb == "search":
                reason, kind = "found by a search", ClueKind.OTHER
            else:
                reason, kind = "named in a tool's output", ClueKind.IN_OUTPUT
            for path, line in names.items():
                yield Clue(path, weight / len(names) ** 0.4, reason, segment, line, kind=kind)


def _clues_from_dialogue(segments: list[Segment], dialogue: Dialogue) -> Iterator[Clue]:
    """Yield a clue for each file named in the request, recent replies, the summary or open plan items."""
    replies = [segment for segment in segments if segment.kind == "reply"]
    sources = [(segment, 1.3, 6, "the request names it") for segment in reversed(dialogue.current.request)]
    sources += [(segment, 0.9, 2, "the last reply names it") for segment in replies[-1:]]
    sources += [(segment, 0.3, 3, "an earlier reply names it") for segment in replies[-6:-1]]
    sources += [(segment, 0.6, 6, "the summary names it") for segment in dialogue.summaries[-1:]]
    for segment, weight, half, reason in sources:
        names = _files_in_segment(segment)
        for path, line in names.items():
            share = weight * recency_weight(segments[-1].turn - segment.turn, half) / len(names) ** 0.25
            yield Clue(path, share, reason, segment, line)
    for number, (call, item) in enumerate(find_plan(segments).still_open()):
        weight = recency_weight(number, 3) * recency_weight(segments[-1].turn - call.turn, 15)
        yield from (
            Clue(path, weight, "an open plan item names it", call, line) for path, line in _files_in_text(item).items()
        )


def _clues_from_failure(run: Run, now: int) -> Iterator[Clue]:
    """Yield a clue for each file that a failed run names in its output or its command."""
    weight = 0.6 * recency_weight(now - run.result.turn)
    seen: dict[tuple[str, object], Clue] = {}
    for evidence in outcome(run.result).evidence:
        test = _TEST_NAME.findall(PATH.sub("", evidence.line)) if evidence.sign == Sign.TEST else []
        reason = "holds a failing test" if evidence.sign == Sign.TEST else "in the frames of a failure"
        for path, line in _files_in_text(evidence.line).items():
            place = line or (test[0] if test else None)
            share = weight if evidence.sign == Sign.TEST else 0.5 * weight
            seen.setdefault((path, place), Clue(path, share, reason, run.result, place))
    yield from list(seen.values())[:12]
    for check in checks(run.command):
        if script := _TASK_FILES.get(check.runner.split()[0]):
            yield Clue(script, weight / 3, "defines the failing command", run.call, check.runner.split()[-1])
    for path in _files_in_command(run.command):
        yield Clue(path, weight / 2, "the failing command runs it", run.call)
