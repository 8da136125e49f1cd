"""Of the files that the next five steps touch, the share that `anticipate` names, beside the most recently touched.

python benchmarks/anticipate.py TRACES [--held-out PREFIX]
"""

import argparse
import posixpath
from collections import defaultdict
from pathlib import Path
from statistics import mean

from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.anticipate import MAX_FILES, anticipate
from acmctl.signals.actions import action
from acmctl.signals.reading import read_trace
from acmctl.trace.formats.metadata import working_folder

AHEAD, POINTS, LENGTHS = 5, 40, (3, 5, MAX_FILES)


def touched(segments, root):
    """Files that calls read, edit or write, the newest first. Both the truth and the baseline come from here."""
    calls = (action(s) for s in reversed(segments) if s.kind == "call" or (s.kind == "result" and not s.partner))
    paths = (path for call in calls if call.verb in ("read", "edit", "write") for path in call.paths)
    files = []
    for path in dict.fromkeys(posixpath.normpath(path).removeprefix(root + "/" if root else "") for path in paths):
        if not any(same(path, other) for other in files):
            files.append(path)
    return files


def same(one, other):
    """A relative path matches an absolute one that ends in it. A bare name matches only itself."""
    short, long = sorted((one, other), key=len)
    return short == long or ("/" in short and long.startswith("/") and long.endswith("/" + short))


def trials(trace):
    """At evenly spaced steps: the files touched next, those named, and those touched last."""
    tokenizer, root = tokenizer_for(), working_folder(trace.records) or ""
    trace.count(tokenizer)
    thread = max((episode.thread for episode in trace.episodes), key=lambda thread: len(thread.steps))
    starts = [min(segment.index for segment in step.segments) for step in thread.steps]
    for number in range(1, len(starts), len(starts) // POINTS + 1):
        past = thread.segments[: starts[number]]
        truth = touched([segment for step in thread.steps[number : number + AHEAD] for segment in step.segments], root)
        if truth and thread.can_send_after(len(past)) and (recent := touched(past, root)):
            needs, _ = anticipate(past, 4000, tokenizer, root=root)
            yield truth, [need.name for need in needs if need.kind == "file"], recent


def shares(truth, named, recent, most):
    """Both lists are cut to the same length."""
    length = min(most, len(named), len(recent))
    return [mean(any(same(file, guess) for guess in files[:length]) for file in truth) for files in (named, recent)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--held-out", default="git-sync", help="Sessions whose names start so are reported apart.")
    options = parser.parse_args()
    groups = defaultdict(list)
    for path in sorted(options.traces.glob("*/*")):
        try:
            session = list(trials(read_trace(path.read_bytes(), str(path), skip_bad_lines=True)))
        except AcmError as error:
            print(f"skipped: {error}")
            continue
        if session:
            groups["held out" if path.name.startswith(options.held_out) else "tuning"].append(session)
    if not groups:
        parser.error(f"no trace in the subfolders of {options.traces} touches a file")
    for name, sessions in groups.items():
        print(f"{name}: {len(sessions)} sessions, {sum(map(len, sessions))} points")
        for most in LENGTHS:
            scored = [[shares(*trial, most) for trial in session] for session in sessions]
            ours, theirs = (mean(pair[side] for session in scored for pair in session) for side in (0, 1))
            leads = [sum(one - other for one, other in session) for session in scored]
            won, lost = sum(lead > 1e-9 for lead in leads), sum(lead < -1e-9 for lead in leads)
            print(f"  up to {most:>2} files: anticipate {ours:.1%}, most recent {theirs:.1%}; won {won}, lost {lost}")


if __name__ == "__main__":
    main()
