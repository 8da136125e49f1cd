import gzip
import re
import tracemalloc

import pytest

from acmctl.base import patterns
from acmctl.base.errors import AcmError
from acmctl.policy import load_policy

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.fixture
def load(tmp_path):
    def loaded(text, **others):
        for name, content in {"p": text, **others}.items():
            (tmp_path / f"{name}.yaml").write_text(content, encoding="utf-8")
        return load_policy("p.yaml", tmp_path).compact

    return loaded


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("compact:\n  low_watr: 0.2", ":2: unknown key 'low_watr'. Did you mean 'low_water'?"),
        ("extend: coding", ":1: unknown key 'extend'. Did you mean 'extends'?"),
        ("compact:\n  kinds:\n    reslt: {}", ":3: unknown key 'reslt'. Did you mean 'result'?"),
        ("compact:\n  low_water: high", ":2: compact.low_water: expected a number, got the text 'high'."),
        ("compact:\n  pins:\n    - kind: user\n    – kind: call", "with a plain hyphen."),
        ("compact: {}\n---\n", ":2: not valid YAML (found another document). Keep one document"),
        ("compact:\n  tools:\n    bash: {cap: abc}", ":3: compact.tools.bash.cap: size 'abc'"),
        ("compact:\n  pins:\n    - kind: user\n    - pattern: '('", ":4: compact.pins.pattern: '(' is not a valid"),
        ("compact:\n  pins:\n    - pattern: '(a{999}){9999}'", "repeats. Use + or * instead."),
        ('compact:\n  pins:\n    - pattern: "\\d+"', "in single quotes."),
        ("compact:\n  half_life: 2\n  half_life: 3", ":3: key 'half_life' stands twice"),
        ("compact:\n\thalf_life: 2", "Use spaces, not tabs."),
        ("compact:\n  half_life: \x07", ":2: not valid YAML (a control character)"),
        ("extends: codng", "Did you mean 'coding'?"),
        ("extends: p.yaml", ":1: extends 'p.yaml' leads back to itself"),
        ("compact: !!python/name:len x", ":1: tags such as"),
        ("- a", ":1: a policy is a mapping"),
        ("a: &a [*a]", "aliases expand too far"),
        pytest.param(BOMB, "aliases expand too far", id="bomb"),
        pytest.param(f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 30}]", "aliases expand too far", id="text bomb"),
        pytest.param(f"a: [{'b,' * 310_000}]", "holds over 100,000 values", id="values"),
        ("compact: {pins: [{pattern: '(?x)((a{99}) {99}) {99}'}]}", "repeats. Use + or * instead."),
        ("compact: {pins: [{pattern: 'a{99999}b{99999}c{99999}'}]}", "repeats. Use + or * instead."),
        ("compact: {pins: [&p {pattern: 'a{99999}'}, *p, *p]}", "its patterns together ask for over"),
        pytest.param("[" * 50_000, "Flatten it.", id="deep"),
    ],
)
def test_an_error_names_its_line_and_cause(load, text, message):
    with pytest.raises(AcmError, match=r"p\.yaml.*" + re.escape(message)):
        load(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("compact:\n  tools:\n    “bash”: {cap: 2k}", ":3: '“bash”' keeps its curly quotes"),
        ("compact:\n  pins:\n    - pattern: ‘BILL’", ":3: '‘BILL’' keeps its curly quotes"),
        ("compact:\n  pins:\n    - pattern: \xa0BILL", "holds a no-break space"),
        ('compact:\n  pins:\n    - pattern: "\\bBILL"', "holds a backspace"),
        ("compact:\n  pins:\n    - pattern: |\n        BILL\n", "must match its line end too. Write |- to"),
    ],
)
def test_valid_yaml_that_would_match_nothing_is_warned_of(load, text, warning):
    with pytest.warns(UserWarning, match=re.escape(warning)):
        load(text)


@pytest.mark.filterwarnings("error")
def test_quoting_says_that_curly_quotes_are_meant(load):
    assert load("compact: {pins: [{pattern: '“.*”'}]}").pins[0].pattern.source == "“.*”"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_huge_file_is_refused_without_being_read_whole(tmp_path, pack):
    (tmp_path / "p.yaml").write_bytes(pack(b"#" * 1_000_000) * 40)
    tracemalloc.start()
    with pytest.raises(AcmError, match="is over 1,000,000 characters"):
        load_policy("p.yaml", tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


@pytest.mark.parametrize(
    "text", ["extends: X", "compact: {strategy: X}", "compact: {half_life: X}", "compact: {tools: {a: {cap: X}}}"]
)
def test_an_error_quotes_only_the_start_of_a_long_value(load, text):
    with pytest.raises(AcmError, match="xxx") as refusal:
        load(text.replace("X", "x" * 50_000))
    assert len(str(refusal.value)) < 1000


def test_a_chain_merges_keys_and_adds_pins(load):
    base = "extends: window\ncompact: {half_life: 7, low_water: 0.3, pins: [{kind: memory}]}"
    policy = load("extends: base.yaml\ncompact: {half_life: 9, pins: [{kind: user}]}", base=base)
    assert (policy.strategy, policy.half_life, policy.low_water) == ("window", 9, 0.3)
    assert [pin.kind for pin in policy.pins] == ["memory", "user"]


def test_a_fault_is_blamed_on_the_file_that_has_it(load):
    with pytest.raises(AcmError, match=r"base\.yaml:2: compact\.half_life"):
        load("extends: base.yaml\ncompact: {low_water: 0.2}", base="compact:\n  half_life: 0")
    with pytest.raises(AcmError, match=r"base\.yaml:1: extends 'p\.yaml' leads back"):
        load("extends: base.yaml", base="extends: p.yaml")


def test_a_heading_with_nothing_below_changes_nothing(load):
    assert load("compact:\n  pins:\n  # - kind: user\n  tools:\n").digest() == load_policy("default").compact.digest()


def test_a_pattern_that_is_slow_on_each_of_many_texts_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "MOST_DELAY", 0.05)
    pattern = patterns.Pattern("(a|aa)+$")
    with pytest.raises(AcmError, match="on short texts and was stopped"):
        for _ in range(10_000):
            pattern.matches("a" * 24 + "!")
    assert pattern.matches("aa")


def test_an_endless_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    with pytest.raises(AcmError, match="was stopped"):
        patterns.Pattern("(a|aa)+$").matches("a" * 80 + "!")
