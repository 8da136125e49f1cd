import copy
import gzip
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl.trace.source import parse
from tests.conftest import SAMPLES

USER, REPLY = b'{"role": "user", "content": "Fix it"}', b'{"role": "assistant", "content": "Done"}'
GOOD = USER + b"\n" + REPLY + b"\n"
COMMAND = [sys.executable, "-m", "acmctl", "compact"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices")


def refused(done, *words):
    assert (done.code, done.out) == (2, ""), done.err
    assert all(word in done.err for word in words), done.err
    assert set(os.listdir()) <= {"t.jsonl", "p.yaml"}  # noqa: PTH208


@pytest.fixture
def good(tmp_path):
    (tmp_path / "t.jsonl").write_bytes(GOOD)
    return tmp_path / "t.jsonl"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", ": is empty. Check"),
        (b"\xef\xbb\xbf \r\n", ": is empty. Check"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ": is a binary file"),
        (b"PK\x03\x04\0\0", ": is a binary file"),
        (gzip.compress(GOOD, mtime=0)[:-9], ": damaged gzip"),
        (USER + b"\n{oops\n" + REPLY, ":2: not valid JSON"),
        (USER + b'\n"caf\xe9"\n' + REPLY, ":2: not UTF-8 text. Pass --skip-bad-lines"),
        (b"[\n" + USER + b",\n" + REPLY[:-4], ":3: not valid JSON (the file ends inside a string). Repair"),
        (b"```json\n" + GOOD + b"```\n", ":1: not valid JSON (a Markdown fence"),
        (b"[" * 100_000, ":1: not usable JSON (nested too deeply: the limit is 256 levels)"),
        (b'{"a": 1}\n', ":1: is JSON, but holds no conversation"),
        (b"[]", ":1: is JSON, but holds no conversation"),
        (b"null", ":1: is JSON, but holds no conversation"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_place_and_cause(acmctl, good, data, message):
    good.write_bytes(data)
    refused(acmctl("compact", "t.jsonl", "-o", "out", "--lineage", "rows"), f"t.jsonl{message}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.jsonl"], "gone.jsonl: no such file"),
        ([""], "name is empty"),
        (["x" * 5000], "Check the path"),
        *((["t.jsonl", "--budget", budget], "Write it like 32k") for budget in ("0", "-5", "abc")),
        (["t.jsonl", "--format", "antropic"], "Did you mean 'anthropic'?"),
        (["t.jsonl", "--policy", "p.yaml"], "p.yaml:2: unknown key 'pin'. Did you mean 'pins'?"),
        (["t.jsonl", "-o", "./t.jsonl"], "never overwritten"),
        (["t.jsonl", "--lineage", "no/rows"], "Create its folder first"),
        pytest.param(["t.jsonl", "--lineage", "/dev/full"], "Free some space", marks=linux),
    ],
)
def test_bad_arguments_are_refused(acmctl, good, arguments, message):
    Path("p.yaml").write_text("compact:\n  pin: []\n")
    refused(acmctl("compact", "-o", "out", *arguments), message)
    assert good.read_bytes() == GOOD


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + GOOD,
        GOOD.replace(b"\n", b"\r\n"),
        b"\n" + GOOD.replace(b"\n", b"\n \n"),
        GOOD.rstrip(),
        GOOD.decode().replace("\n", "\r\n").encode("utf-16"),
        USER + REPLY,
        GOOD.replace(b'"Done"', b'"Done", "a": "\\ud83d", "b": NaN'),
        GOOD + b'{"type": "heartbeat"}\n17\n',
        gzip.compress(GOOD, mtime=0),
    ],
    ids=range(9),
)
def test_untidy_input_just_works(acmctl, data):
    done = acmctl("compact", stdin=data)
    assert done.code == 0 and "warning" not in done.err
    assert [row["content"] for row in done.rows[:2]] == ["Fix it", "Done"]


def test_a_torn_last_line_is_left_out_with_a_warning(acmctl):
    done = acmctl("compact", "--bare", stdin=GOOD + USER[:20])
    assert (done.code, done.out) == (0, GOOD.decode())
    assert "<stdin>:3: the last line is torn" in done.err


def test_gzip_is_written(acmctl, good):
    assert acmctl("compact", good, "--bare", "-o", "out.gz").code == 0
    assert gzip.decompress(Path("out.gz").read_bytes()) == GOOD


@pytest.mark.parametrize("depth", [250, 900, 1020, 5000])
def test_deep_nesting_is_never_a_crash(acmctl, depth):
    deep = b'{"role": "user", "content": ' + b'{"a":' * depth + b'"' + b"x y\\n" * 900 + b'"' + b"}" * (depth + 1)
    done = acmctl("compact", "-b", "4k", stdin=deep + b"\n" + GOOD)
    assert done.code == 0 or (done.code == 2 and "too deeply" in done.err), done.err


@linux
def test_a_closed_pipe_is_silent(good):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, good], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@linux
def test_a_full_stdout_is_an_error(good):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, good], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2 and b"No space left" in done.stderr and done.stderr.count(b"\n") == 1


@linux
def test_a_terminal_is_neither_read_nor_flooded(good):
    screen, terminal = os.openpty()
    asked = subprocess.run(COMMAND, stdin=terminal, capture_output=True, timeout=60, check=False)
    shown = subprocess.run([*COMMAND, good], stdout=terminal, stderr=terminal, timeout=60, check=False)
    text = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert asked.returncode == 2 and b"For example: acmctl compact" in asked.stderr
    assert shown.returncode == 0 and b"-o" in text and b"Fix it" not in text


@linux
def test_ctrl_c_exits_130_and_leaves_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    child = subprocess.Popen(
        [*COMMAND, tmp_path / "pipe", "-o", tmp_path / "out"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "pipe").open("wb"):  # opens once the command is reading
        child.send_signal(signal.SIGINT)
    assert (child.communicate(timeout=60)[1], child.returncode) == (b"", 130)
    assert not (tmp_path / "out").exists()


ANY_JSON = [None, True, 0, 1.5, "", "x", "a b\n" * 300, [], [None], ["x"], [[]], [{}], {}, {"type": "text"}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("sample", sorted((SAMPLES / "formats").iterdir()), ids=lambda path: path.stem)
def test_mutated_samples_never_crash(acmctl, sample):
    for seed in range(12):
        chance, values = random.Random(seed), parse(sample.read_bytes(), sample.name).values
        for _ in range(4):
            holder, key = chance.choice(list(places(values)) or [([0], 0)])
            if chance.random() < 0.2:
                del holder[key]
            elif isinstance(holder, list) and chance.random() < 0.5:
                holder.insert(key, copy.deepcopy(holder[key]))
            else:
                holder[key] = copy.deepcopy(chance.choice(ANY_JSON))
        done = acmctl("compact", "-b", chance.choice([700, 1500]), stdin="\n".join(map(json.dumps, values)))
        assert done.code in (0, 2), (seed, done.err)


@linux
def test_a_file_on_stdin_is_not_overwritten(good):
    with Path(good).open("rb") as stdin:
        done = subprocess.run([*COMMAND, "-o", good], stdin=stdin, capture_output=True, check=False)
    assert (done.returncode, Path(good).read_bytes()) == (2, GOOD)


@linux
@pytest.mark.parametrize(("records", "megabytes"), [(1, 300), (18, 250)])
def test_large_records_in_too_little_memory_are_an_error_and_no_crash(tmp_path, records, megabytes):
    import resource

    file = tmp_path / "t.jsonl"
    file.write_bytes((b'{"role": "user", "content": "' + b"word " * (2**27 // 5 // records - 20) + b'"}\n') * records)
    done = subprocess.run(
        [*COMMAND, file],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes * 1_024_000,) * 2),
    )
    file.unlink()
    assert (done.returncode, done.stdout, b"more memory than is free" in done.stderr) == (2, b"", True)
