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
    """One workflow command a finding, which GitHub Actions shows at its line."""
    lines = []
    for finding in findings:
        file, title = (_spelt(text).translate(_PROPERTY) for text in (finding.file, f"acmctl {finding.rule}"))
        level, message = "notice" if finding.level == "note" else "error", _spelt(finding.text).translate(_MESSAGE)
        lines.append(f"::{level} file={file},line={finding.line},title={title}::{message}\n")
    return "".join(lines)


def junit(files: Iterable[str], findings: Sequence[Finding], command: str = "check") -> str:
    """A test case for each finding, and one that passes for each file without any. Notes are its output."""
    suite = Element("testsuite", name=f"acmctl {command}")
    by_file: dict[str, list[Finding]] = {file: [] for file in files}
    for finding in findings:
        by_file.setdefault(finding.file, []).append(finding)
    for file, own in by_file.items():
        where = {"classname": _spelt(file), "file": _spelt(file)}
        cases = [_failed(suite, where, finding) for finding in own if finding.level == "error"]
        case = cases[0] if cases else SubElement(suite, "testcase", where, name=command)
        if notes := [str(finding) for finding in own if finding.level == "note"]:
            SubElement(case, "system-out").text = _spelt("\n".join(notes))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _failed(suite: Element, where: dict[str, str], finding: Finding) -> Element:
    case = SubElement(suite, "testcase", where, name=f"{finding.rule} at line {finding.line}", line=str(finding.line))
    summary = _spelt(finding.message.partition("\n")[0])
    fault = SubElement(case, "error" if finding.rule == BAD_INPUT else "failure", type=finding.rule, message=summary)
    fault.text = _spelt(str(finding))
    return case


def _spelt(text: str) -> str:
    """Control characters, and all that XML cannot hold, as escapes."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
