import shutil
from pathlib import Path

import pytest

FILES = Path(__file__).with_name("files")


@pytest.fixture
def stored(acmctl, tmp_path):
    """A copy of files/ in the working directory."""
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
