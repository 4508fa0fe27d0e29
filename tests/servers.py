"""PostgreSQL, MySQL and Temporal's development server, on loopback, for as long as a test or benchmark needs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pymysql

from tests.processes import wait_for

_PLACES = [Path(__file__).parent.parent / ".cluster/bin", *Path("/usr/lib/postgresql").glob("*/bin")]


def program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, _PLACES)]))


def missing() -> str | None:
    packages = {"initdb": "postgresql", "mysqld": "mysql-server", "temporal": "temporalio-cli"}
    absent = " ".join(package for name, package in packages.items() if not program(name))
    return (
        f"Not found: {absent}. To get it: micromamba create -p ./.cluster -c conda-forge {absent}" if absent else None
    )


class _Server:
    STOP = signal.SIGKILL
    options = {}

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, **self.options)
        wait_for(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def crash(self):
        self.process.send_signal(self.STOP)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(_Server):
    STOP = signal.SIGQUIT  # an immediate shutdown, which needs crash recovery
    options = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root

    def __init__(self):
        super().__init__()
        self._numbers = count()
        self._url = f"postgresql://tester@127.0.0.1:{self.port}"
        if self.options:
            shutil.chown(self.folder, "nobody")
        command = [program("initdb"), "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        made = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **self.options)
        assert made.returncode == 0, made.stderr

    def command(self):
        place = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [Path(program("initdb")).with_name("postgres"), *place, "-N", "300"]

    def answers(self):
        try:
            self._do("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    @contextmanager
    def database(self):
        name = f"journal{next(self._numbers)}"
        self._do(f"CREATE DATABASE {name}")
        yield f"{self._url}/{name}"
        self._do(f"DROP DATABASE {name} WITH (FORCE)")

    def _do(self, statement):
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(statement)


class MySQL(_Server):
    def __init__(self):
        super().__init__()
        self._common = [
            program("mysqld"),
            "--no-defaults",
            f"--datadir={self.folder}/data",
            "--innodb-redo-log-capacity=8M",
        ]
        self._common += ["--user=root"] * (os.geteuid() == 0)
        made = subprocess.run([*self._common, "--initialize-insecure"], capture_output=True, text=True)
        assert made.returncode == 0, made.stderr

    def command(self):
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket", "--mysqlx=OFF"]
        # It may read and write files, so that a test would see it if a query did.
        return [*self._common, *place, "--skip-log-bin", "--secure-file-priv=", "--innodb-flush-log-at-trx-commit=0"]

    def answers(self):
        try:
            pymysql.connect(host="127.0.0.1", port=self.port, user="root").close()
        except pymysql.OperationalError:
            return False
        return True


class Temporal(_Server):
    NAMESPACE = "runs"

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def command(self):
        place = ["--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        pragmas = ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        return [program("temporal"), "server", "start-dev", "--headless", "-n", self.NAMESPACE, *place, *pragmas]

    def answers(self):
        return self.ask("workflow", "count").returncode == 0

    def ask(self, *arguments):
        place = ["--address", self.address, "--namespace", self.NAMESPACE, "--disable-config-file"]
        return subprocess.run([program("temporal"), *arguments, *place], capture_output=True, text=True)
