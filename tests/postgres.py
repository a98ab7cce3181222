"""A PostgreSQL server of one's own: in a temporary folder, on a free loopback port, and with a password."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cr3t-Xq"


def programs():
    """Debian keeps them off the path."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not any(found):
        raise RuntimeError("PostgreSQL's initdb is not on the path: install the server")
    return Path(next(filter(None, found))).resolve().parent


class Server:
    def __init__(self, parent=None, fsync="on"):
        self._fsync = fsync
        self._parent = parent
        self._schemas = itertools.count()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="rsshost-postgres-", dir=self._parent))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        try:
            (self.folder / "password").write_text(PASSWORD)
            for path in (self.folder, self.folder / "password") if self._user else ():
                shutil.chown(path, self._user)
            self._run(
                "initdb",
                "-U",
                "owner",
                "--pwfile=password",
                "-A",
                "scram-sha-256",
                "-E",
                "UTF8",
                "--no-sync",
                "--no-locale",
            )
            with (self.folder / "data/postgresql.conf").open("a") as settings:
                settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n")
                settings.write(f"fsync = {self._fsync}\n")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def url(self, database="postgres", user="owner", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def fresh_url(self):
        return f"{self.url()}?schema=test_{next(self._schemas)}"

    def sql(self, statement, *values):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
