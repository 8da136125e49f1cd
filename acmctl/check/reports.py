"""Findings for a CI system. What users wrote stays text: it starts no workflow command and no XML element."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from acmctl.base.findings import Finding
from acmctl.check.run import BAD_INPUT

_UNPRINTABLE = re.compile(r"[^\t\n -~\xa0-\u2027\u202f-\u2065\u206a-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def github(findings: Iterable[Finding]) -> str:
    """Return the findings as GitHub Actions workflow commands, which show each one at its line."""
    lines = []
    for finding in findings:
        file, title = (
            _escape_unprintable(text).translate(_PROPERTY) for text in (finding.file, f"acmctl {finding.rule}")
        )
        level, message = (
            "notice" if finding.level == "note" else "error",
            _escape_unprintable(finding.text).translate(_MESSAGE),
        )
        lines.append(f"::{level} file={file},line={finding.line},title={title}::{message}\n")
    return "".join(lines)


def junit(files: Iterable[str], findings: Sequence[Finding], command: str = "check") -> str:
    """Return the findings as JUnit XML: a failed test for each error, and a passed one for each file without any."""
    suite = Element("testsuite", name=f"acmctl {command}")
    by_file: dict[str, list[Finding]] = {file: [] for file in files}
    for finding in findings:
        by_file.setdefault(finding.file, []).append(finding)
    for file, own in by_file.items():
        where = {"classname": _escape_unprintable(file), "file": _escape_unprintable(file)}
        cases = [_add_failed_case(suite, where, finding) for finding in own if finding.level == "error"]
        case = cases[0] if cases else SubElement(suite, "testcase", where, name=command)
        if notes := [str(finding) for finding in own if finding.level == "note"]:
            SubElement(case, "system-out").text = _escape_unprintable("\n".join(notes))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _add_failed_case(suite: Element, where: dict[str, str], finding: Finding) -> Element:
    """Add a failed test case for a finding to the suite, and return it.

    `where` has the attributes that name its file.
    """
    case = SubElement(suite, "testcase", where, name=f"{finding.rule} at line {finding.line}", line=str(finding.line))
    summary = _escape_unprintable(finding.message.partition("\n")[0])
    fault = SubElement(case, "error" if finding.rule == BAD_INPUT else "failure", type=finding.rule, message=summary)
    fault.text = _escape_unprintable(str(finding))
    return case


def _escape_unprintable(text: str) -> str:
    """Return the text with control characters, and all that XML cannot hold, written as escapes."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
