"""A PostgreSQL server of one's own: in a temporary folder, on a free loopback port, and with a password."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from select import select
from time import monotonic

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


class Proxy:
    """Passes connections on to the `port` of the moment, `delay` seconds late each way.

    While `stalled`, it keeps them open and passes nothing.
    """

    def __init__(self, port, delay=0):
        self.port, self.delay, self.stalled, self.closed = port, delay, False, False
        self.listener = socket.create_server(("127.0.0.1", 0))

    def before(self, url):
        return url.replace(f":{self.port}/", f":{self.listener.getsockname()[1]}/")

    @contextmanager
    def running(self, server):
        (thread := threading.Thread(target=self.serve)).start()
        try:
            yield self.before(server.url())
        finally:
            self.closed = True
            thread.join()

    def serve(self):
        peers, on_the_way = {}, deque()
        with ExitStack() as sockets, self.listener:
            while not self.closed:
                wait = max(on_the_way[0][0] - monotonic(), 0) if on_the_way else 0.02
                for ready in select([self.listener, *([] if self.stalled else peers)], [], [], wait)[0]:
                    if ready is self.listener:
                        near, far = ready.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                        peers |= {sockets.enter_context(near): far, sockets.enter_context(far): near}
                        for each in near, far:
                            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                        continue
                    data = b""
                    with suppress(OSError):
                        data = ready.recv(2**20)
                    on_the_way.append((monotonic() + self.delay, peers[ready] if data else peers.pop(ready), data))
                while on_the_way and on_the_way[0][0] <= monotonic():
                    _, target, data = on_the_way.popleft()
                    with suppress(OSError):
                        target.sendall(data) if data else target.shutdown(socket.SHUT_RDWR)
