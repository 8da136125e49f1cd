import errno
import os
import sys
from pathlib import Path

import pytest

from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, read_bytes, write_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_encodings_become_utf8(encoding):
    assert as_utf8('{"a": "한"}'.encode(encoding), "t") == '{"a": "한"}'.encode()


def test_a_path_with_a_nul_is_refused_and_shown_escaped():
    with pytest.raises(AcmError, match=r"'a\\x00b': holds a character that no file name can"):
        read_bytes(Path("a\0b"))


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (old := tmp_path / "old").write_bytes(b"before")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(AcmError, match="Free some space"):
        write_files({old: b"after"})
    assert list(tmp_path.iterdir()) == [old] and old.read_bytes() == b"before"


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and permission bits")
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path, mode):
    (real := tmp_path / "real").touch()
    real.chmod(mode)
    (tmp_path / "link").symlink_to(real)
    write_files({tmp_path / "link": b"new"})
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", mode)
