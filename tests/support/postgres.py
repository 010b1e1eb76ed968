"""A real Postgres: one cluster for the whole run, and a fresh database for each test."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.requirements import need

PASSWORD = "pw-of-the-tests"


class Cluster:
    """A Postgres server with its own folder and port. Under root, it runs as `postgres`."""

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "postgres" if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        login = ["--username=harness", "--auth=password", "--pwfile=password"]
        self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        with open(folder / "data" / "postgresql.conf", "a") as settings:
            # Only the server is ever stopped, never the machine, so the disk needn't be waited for.
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                "unix_socket_directories = ''\nfsync = off\n"
            )

    def url(self, database):
        return f"postgresql://harness:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        self._run("pg_ctl", "start", "--log=log")

    def stop(self):
        """Stops it as a crash would: connections are cut, and the next start recovers."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def sql(url, statement, parameters=None):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres():
    """The cluster. A test that stops it must start it again."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ["PATH"]]))
    need(initdb, "Postgres isn't installed: apt-get install postgresql")
    # Not pytest's own temporary folder, which the postgres user can't enter.
    with tempfile.TemporaryDirectory(prefix="harness-postgres-") as folder:
        cluster = Cluster(Path(initdb).parent, Path(folder))
        cluster.start()
        yield cluster
        cluster.stop()


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database, with PASSWORD in it."""
    name = f"test_{secrets.token_hex(6)}"
    sql(postgres.url("postgres"), f"CREATE DATABASE {name}")
    yield postgres.url(name)
    sql(postgres.url("postgres"), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def pgbouncer(postgres, postgres_url):
    """That database behind PgBouncer in transaction mode: its `url`, and the `process`."""
    program = shutil.which("pgbouncer", path=os.pathsep.join(["/usr/sbin", os.environ["PATH"]]))
    need(program, "PgBouncer isn't installed: apt-get install pgbouncer")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="harness-pgbouncer-") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "users").write_text(f'"harness" "{PASSWORD}"\n')
        # It resets a connection after each transaction, so none finds what the last one set.
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "server_reset_query_always = 1\nlog_connections = 0\nlog_disconnections = 0\n"
        )
        user = "postgres" if os.geteuid() == 0 else None
        command = [program, "pool.ini"]
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                url = postgres_url.replace(f":{postgres.port}/", f":{port}/")
                yield SimpleNamespace(url=url, process=process)
            finally:
                process.kill()
