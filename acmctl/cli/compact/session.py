"""compact --new-session"""

from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import mode_like, read_bytes, write_files
from acmctl.cli.inputs import Input
from acmctl.cli.terminal import say, warn
from acmctl.compaction.output import NewSession
from acmctl.trace.formats import FORMATS

READ_BACK_LAST = "acmctl show --last"


def session_file(given: Input) -> Path:
    if not given.trace.format.resume:
        known = " and ".join(sorted(name for name, format in FORMATS.items() if format.resume))
        raise AcmError(
            f"{given.trace.name}: is in the format {given.trace.format.name}, and --new-session serves only {known}. "
            "Pass -o FILE instead."
        )
    if not given.file or not given.file.is_file():
        raise AcmError("--new-session writes beside the original, so it cannot read a pipe. Name a file or use --last.")
    return given.file


def save_session(session: NewSession, beside: Path, others: dict[Path, bytes]) -> Path:
    """As private as the file that it lies beside. One that is already there is only made the newest."""
    file = beside.with_name(session.file_name)
    if file.exists() and read_bytes(file) != session.data:
        raise AcmError(
            f"{file}: was made by this same command and has since been worked in, so it is not overwritten. "
            "Compact that file to go on from there, or pass another --budget to start from this one again."
        )
    write_files(others if file.exists() else {**others, file: session.data}, mode_like(beside))
    file.touch()
    return file


def offer_resume(file: Path, command: str) -> None:
    from acmctl.trace.sessions import client_folders

    if not any(file.resolve().is_relative_to(folder.resolve()) for folder in client_folders()):
        warn(["the client does not look in this folder; move the new session and its original to where it does"])
    say(f"Wrote {file}. Resume it with:")
    print(command)
