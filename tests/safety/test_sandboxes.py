"""Bubblewrap is run for real. Of Docker, only the command line is looked at."""

import csv
import shutil
import socket
from pathlib import Path

import pytest

from harness import ConfigError, ToolError
from harness.safety import Bubblewrap, Docker, sandbox_named
from harness.tools import shell_tool
from tests.support.requirements import need

pytestmark = pytest.mark.anyio

IMAGE = "debian:12@sha256:" + "a" * 64


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "diary").write_text("private words")
    return tmp_path


@pytest.fixture
def root(home):
    need(shutil.which("bwrap"), "bubblewrap is not installed")
    (home / "project").mkdir()
    return home / "project"


def boxed(root, **options):
    return shell_tool(root, sandbox=Bubblewrap(**options))


async def test_only_writes_in_the_workspace_reach_the_host(root, home):
    (root / "link").symlink_to(home / "diary")
    await boxed(root)("echo x >inside; echo x >../outside; echo x >link; echo x >../diary")
    assert (root / "inside").read_text() == "x\n"
    assert not (home / "outside").exists()
    assert (home / "diary").read_text() == "private words"


async def test_system_folders_are_not_writable(root):
    probe = 'for f in / /usr /usr/bin /etc /dev /tmp .; do test -w "$f" && echo "$f"; done'
    assert await boxed(root)(probe) == "/tmp\n.\n[exit code 0]"


async def test_the_home_folder_and_the_hosts_variables_are_out_of_sight(root, home, monkeypatch):
    monkeypatch.setenv("ORDINARY", "private words")
    probe = f"cat ~/diary {home}/diary; echo $ORDINARY"
    assert (await shell_tool(root)(probe)).count("private words") == 3
    result = await boxed(root)(probe)
    assert result.count("No such file") == 2
    assert "private words" not in result


async def test_a_readable_path_can_be_read_and_not_changed(root, home):
    result = await boxed(root, readable=["~/diary"])("cat ../diary; echo x >../diary")
    assert "private words" in result
    assert "Read-only" in result


async def test_a_loopback_server_is_out_of_reach(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert await shell_tool(root)(probe) == "[exit code 0]"
        assert "Connection refused" in await boxed(root)(probe)


async def test_limits_apply_inside(root):
    shell = boxed(root, cpu_seconds=7, memory_mb=64, file_mb=1, processes=99)
    limits = await shell("ulimit -Ht; ulimit -Hd; ulimit -Hu")
    assert limits.split()[:3] == ["7", "65536", "99"]
    assert "memory exhausted" in await shell("dd if=/dev/zero of=/dev/null bs=100M count=1")
    await shell("head -c 2000000 /dev/zero >big")
    assert (root / "big").stat().st_size == 1024 * 1024


async def test_a_timeout_keeps_the_output_and_ends_everything_inside(root):
    shell = shell_tool(root, sandbox=Bubblewrap(), timeout=1)
    with pytest.raises(ToolError, match=r"held\n\[timed out"):
        await shell("setsid flock lock sh -c 'echo held; sleep 30' & wait")
    assert await shell_tool(root)("flock -w 10 lock true") == "[exit code 0]"


async def test_a_sandbox_that_cannot_start_is_an_error_and_nothing_runs(root):
    Bubblewrap().check(root)
    broken = Bubblewrap(readable=[root / "absent"])
    with pytest.raises(ConfigError, match=r"can't start.*absent"):
        broken.check(root)
    with pytest.raises(ToolError, match=r"can't start.*absent"):
        await shell_tool(root, sandbox=broken)("touch ran")
    assert not (root / "ran").exists()


async def test_a_missing_launcher_is_an_error_even_if_the_workspace_has_one(root, monkeypatch):
    (root / "bwrap").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", f"{root}:{root.parent / 'empty'}")
    with pytest.raises(ConfigError, match="not on PATH"):
        Bubblewrap().check(root)
    with pytest.raises(ToolError, match="Nothing ran"):
        await boxed(root)(": >ran")
    assert not (root / "ran").exists()


def test_dockers_command_line_confines_and_names_the_container():
    root = Path('/a,b "c"')
    launch = Docker(IMAGE, memory_mb=256, processes=9).wrap(["bash", "-c", "ls"], root, {"A": "b"})
    *options, image, flag, command = launch.argv
    assert (image, flag, command) == (IMAGE, "-c", "ls")
    wanted = """--rm --pull=never --network=none --read-only --cap-drop=ALL --memory=256m --env=A=b
        --pids-limit=9 --ulimit=cpu=600 --ulimit=fsize=1073741824 --entrypoint=bash"""
    assert set(wanted.split()) <= set(options)
    mounts = [o.removeprefix("--mount=") for o in options if o.startswith("--mount=")]
    assert list(csv.reader(mounts)) == [["type=bind", f"source={root}", f"target={root}"]]
    assert launch.cleanup[:3] == ["docker", "rm", "--force"]
    assert f"--name={launch.cleanup[3]}" in options


def test_sandboxes_are_found_by_name():
    assert sandbox_named("bubblewrap") == Bubblewrap()
    assert sandbox_named("Docker", IMAGE) == Docker(IMAGE)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sandbox_named("jail"), "bubblewrap or docker"),
        (lambda: sandbox_named("docker"), "needs an image"),
        (lambda: sandbox_named("bubblewrap", IMAGE), "takes no image"),
        (lambda: Docker("debian:12"), "not pinned"),
        (lambda: Docker(f"--{IMAGE}"), "not pinned"),
        (lambda: Docker(IMAGE, memory_mb=0), "above 0"),
        (lambda: Bubblewrap(readable="/opt"), "list of paths"),
    ],
)
def test_a_wrong_setting_is_refused_in_words(make, words):
    with pytest.raises(ConfigError, match=words):
        make()


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("Unknown option --size", "bubblewrap 0.7 or later"),
        ("setting up uid map: Permission denied", "AppArmor profile"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor profile"),
    ],
)
def test_an_old_or_restricted_bwrap_gets_its_remedy(tmp_path_factory, monkeypatch, said, remedy):
    program = tmp_path_factory.mktemp("bin") / "bwrap"
    program.write_text(f"#!/bin/sh\necho 'bwrap: {said}' >&2; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    with pytest.raises(ConfigError, match=f"{said}\n.*{remedy}"):
        Bubblewrap().check(tmp_path_factory.mktemp("work"))
