import shutil
from pathlib import Path

import pytest

FILES = Path(__file__).with_name("files")  # written by 0.1.0
FILES_0_2 = Path(__file__).with_name("files-0.2.0")


@pytest.fixture
def stored(acmctl, tmp_path):
    """A copy of files/ in the working directory."""
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
