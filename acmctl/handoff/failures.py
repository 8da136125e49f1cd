"""Picks the lines of a command's output that best show why it failed."""

from acmctl.compaction.planning.failures import VARIANT
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.runs import Run


def error_lines(run: Run) -> list[str]:
    """Return the lines that best show a failure: the last failing tests and errors, the tally and the last frame."""
    lines: list[str] = []
    for sign, most in {Sign.TEST: 2, Sign.ERROR: 2, Sign.TALLY: 1, Sign.FRAME: 1}.items():
        found = [one for one in outcome(run.result).evidence if one.sign is sign and not one.line.startswith("___")]
        for one in list({VARIANT.sub("", one.line): one for one in found}.values())[-most:]:
            lines.append(run.result.texts[one.text][one.start :].splitlines()[0])
    return lines
