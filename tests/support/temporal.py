"""A real Temporal server, one for the whole run. Tests keep apart by their task queues."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.requirements import need

SETTINGS = [
    "frontend.enableServerVersionCheck=false",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
]


@contextmanager
def temporal_server():
    """Runs a Temporal server, and gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    environment = {"PATH": os.environ["PATH"], "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = f"temporal server start-dev --ip 127.0.0.1 --port {port} --headless"
    start += "".join(f" --dynamic-config-value {setting}" for setting in SETTINGS)
    ask = f"temporal operator namespace describe --namespace default --address {address}"
    with subprocess.Popen(f"{start} --disable-config-file".split(), **quiet) as process:
        try:
            while subprocess.run(f"{ask} --disable-config-file".split(), **quiet).returncode:
                assert process.poll() is None, "Temporal did not start"
                time.sleep(0.3)
            yield address
        finally:
            process.kill()


@pytest.fixture(scope="session")
def temporal_address():
    need(
        shutil.which("temporal"),
        "The `temporal` command isn't on PATH: see docs/reference/server.md",
    )
    with temporal_server() as address:
        yield address
