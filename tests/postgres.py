"""A PostgreSQL server of our own, in a temporary folder and on a socket there. Benchmarks use it too."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

_PLACES = [os.environ.get("PATH", ""), *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
PG_CTL = shutil.which("pg_ctl", path=os.pathsep.join(_PLACES))


class Server:
    def __init__(self, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="pg"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._schemas = 0
        if self._user:
            shutil.chown(self.folder, self._user)
        self.control("initdb", "-o", "--no-sync --auth=trust --encoding=UTF8 --locale=C --username=postgres")
        settings = f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\nfsync = {durable}\n"
        (self.folder / "data/postgresql.auto.conf").write_text(settings)
        (self.folder / "data/pg_hba.conf").write_text("local all postgres trust\nlocal all all scram-sha-256\n")

    def __enter__(self):
        self.control("start")
        return self

    def __exit__(self, *error):
        self.control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def control(self, *words):
        command = [PG_CTL, *words, "-s", "-D", "data", "-l", "log"]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdin=subprocess.DEVNULL)

    def url(self, login="postgres"):
        return f"postgresql://{login}@{quote(str(self.folder), safe='')}/postgres"

    def run(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_ledger(self):
        """The URL of an empty schema."""
        self._schemas += 1
        self.run(f"CREATE SCHEMA ledger{self._schemas}")
        return f"{self.url()}?options=-csearch_path%3Dledger{self._schemas}"
