"""Small repositories for the tests, in the current folder."""

import subprocess
from pathlib import Path


def write(files):
    assert not Path("acmctl/__init__.py").exists(), "use the fixture acmctl, which enters an empty folder"
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)


def git(*arguments):
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-c", "core.autocrlf=false"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit(files, message="Change"):
    write(files)
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", message)


def moved(memory):
    """A repository with these memory files, in which src/tax.py then became src/levy.py."""
    commit({"src/tax.py": "RATE = 19\n", "src/main.py": "print()\n", **memory})
    git("mv", "src/tax.py", "src/levy.py")
    commit({}, "Rename")
