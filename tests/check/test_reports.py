from xml.etree.ElementTree import fromstring

from hypothesis import given
from hypothesis import strategies as st

from acmctl.base.findings import Finding
from acmctl.check.reports import github, junit


def test_an_annotation_escapes_its_properties_and_message():
    findings = [
        Finding("secret", "a,b:c.json", 3, "5%0A\n::error::x\r\x1b[2J"),
        Finding("pairing", "t", 1, "m", "note"),
    ]
    assert github(findings).splitlines() == [
        r"::error file=a%2Cb%3Ac.json,line=3,title=acmctl secret::5%250A%0A::error::x\r\x1b[2J",
        "::notice file=t,line=1,title=acmctl pairing::m",
    ]


def test_junit_counts_passes_failures_and_bad_files():
    findings = [
        Finding("snapshot", "a", 2, "changed <b>]]> & 한글\n- old\n+ new"),
        Finding("pairing", "b", 1, "unanswered", "note"),
        Finding("bad-input", "c", 4, "unknown key"),
    ]
    root = fromstring(junit(["a", "b"], findings))
    assert [root[0].get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert root.findtext(".//failure") == "a:2: snapshot: changed <b>]]> & 한글\n- old\n+ new"
    assert root.findtext(".//*[@file='b']/system-out") == "b:1: note: pairing: unanswered"


@given(st.text(st.characters() | st.sampled_from('\0\r\n\x1b\x85\u2028\ud800\uffff<&"')))
def test_any_text_makes_one_annotation_and_one_test_case(text):
    findings = [Finding("parse", text, 1, text)]
    assert len(github(findings).encode().decode().splitlines()) == 1
    assert [element.tag for element in fromstring(junit([], findings).encode())[0].iter()][1:] == [
        "testcase",
        "failure",
    ]
