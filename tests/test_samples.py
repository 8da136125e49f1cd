import subprocess
import sys

from tests.conftest import SAMPLES


def traces(folder):
    """The generated ones. Those in other folders are written directly."""
    paths = [*folder.glob("*.json*"), *folder.glob("formats/*"), *folder.glob("sessions/*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_the_generator_reproduces_the_samples(tmp_path):
    subprocess.run([sys.executable, SAMPLES / "generate.py", tmp_path], check=True)
    made, committed = traces(tmp_path), traces(SAMPLES)
    assert made and made.keys() == committed.keys()
    assert [path for path in made if made[path] != committed[path]] == []
