import pytest

from acmctl.signals.runs import checks
from acmctl.signals.shell import UNKNOWN, split, without_cd


def test_the_splitter_follows_folders():
    commands = split('(cd a && ls); A=1 git -C b log "x; y" > out 2>&1\ncd ~; ls; echo "open', "/shop")
    assert [(c.words, c.folder) for c in commands if not c.starts("cd")] == [
        (("ls",), "/shop/a"),
        (("git", "log", "x; y"), "/shop/b"),
        (("ls",), UNKNOWN),
    ]


@pytest.mark.parametrize(
    "before",
    [
        "x=$((1<<N))",
        "((x = 1 << N))",
        'echo "a <<END"',
        "ls # <<END",
        "cat <<< END",
        "cat <<'END' | wc\nrm new.py\nEND",
        "ls 2>&1 | sort | head",
        "ls | sort | head # three",
        "for f in a b; do cat $f; done",
        "case $x in a) ls;; esac",
        "echo 한글 \ud800 2>&-",
        "true &&\n  ls",
    ],
    ids=ascii,
)
def test_a_command_is_read_whatever_stands_on_the_line_before(before):
    commands = split(f"{before}\nrm old.py 2>/dev/null")
    assert [(c.words, c.after) for c in commands if c.starts("rm")] == [(("rm", "old.py"), ";")]


def test_a_command_knows_what_it_depends_on():
    commands = split("a &&\n b | c || d; if e; then f; fi; g() { h; }; i")
    assert " ".join(c.after + c.words[0] for c in commands) == ";a &&b |c ||d ?e ?f ?h ;i"


def test_a_redirection_belongs_to_its_own_command():
    _, cat, ls = split("cd a && cat <<'END' > 'my file' && ls >> log 2> errors\none\nEND")
    assert (cat.words, cat.writes, cat.heredoc) == (("cat",), "my file", "one\n")
    assert (ls.words, ls.writes, ls.appends, ls.heredoc) == (("ls",), "", "log", None)


def test_only_the_opening_cd_is_taken_off():
    assert without_cd("cd '내 폴더' && # go\n make && cd b") == "make && cd b"


@pytest.mark.parametrize(
    ("line", "runners"),
    [
        ("uv run pytest -q", ["pytest"]),
        ("docker exec web bash -c 'cd app && pytest'", ["pytest"]),
        ("cat > a.py <<END\nimport pytest\nEND\nmypy a.py", ["mypy"]),
        ("pip install pytest", []),
        ("grep -r pytest .", []),
        ("notify 'the go test run passed'", []),
    ],
)
def test_a_check_is_a_runner_that_is_run_and_not_just_named(line, runners):
    assert [check.runner for check in checks(line)] == runners
