"""Sandboxes: where a command has no network, and can write only to the workspace."""

from __future__ import annotations

import os
import re
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Protocol

from harness.core.errors import ConfigError

from .environment import UNATTENDED, command_environment
from .paths import StrPath, Workspace

_MB = 1024 * 1024
_START_SECONDS = 30

_SYSTEM_PATHS = """
    /usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/localtime
    /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/os-release /etc/ssl/certs
    """

# By what bwrap prints. Without --size a command could fill the memory, so it is never left out.
_REMEDIES = {
    "bwrap: Unknown option --(size|clearenv)": (
        "\nInstall bubblewrap 0.7 or later (Ubuntu 22.04 has 0.6), or use the docker sandbox."
    ),
    "bwrap: (setting up uid map|loopback: Failed RTM_NEW|No permissions to creat)": (
        "\nThis system restricts user namespaces. On Ubuntu 24.04, load the AppArmor profile "
        "bwrap-userns-restrict from the package apparmor-profiles. Or use the docker sandbox."
    ),
}


@dataclass(frozen=True)
class Launch:
    """What to run on the host, and what to run afterwards if that had to be killed."""

    argv: Sequence[str]
    cleanup: Sequence[str] = ()


class Sandbox(Protocol):
    """Confines a command. Subclass it and write `wrap`."""

    def wrap(self, argv: Sequence[str], root: Path, variables: Mapping[str, str]) -> Launch:
        """How to run `argv` inside, in `root`, with these variables and none of the host's."""
        ...

    def check(self, root: StrPath = ".") -> None:
        """Start an empty command inside. Raises ConfigError, with the cause, if that fails."""
        folder = Workspace(root).root
        launch = self.wrap(["bash", "-c", ":"], folder, UNATTENDED)
        try:
            done = _run_on_host(launch.argv, folder)
        except FileNotFoundError:
            cause = f'"{launch.argv[0]}" is not on PATH. Install it.'
        except subprocess.TimeoutExpired:
            clean_up(launch, folder)
            cause = f'"{launch.argv[0]}" gave no answer in {_START_SECONDS} s.'
        except OSError as error:
            cause = str(error)
        else:
            if done.returncode == 0:
                return
            cause = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
        remedy = "".join(text for sign, text in _REMEDIES.items() if re.search(sign, cause))
        raise ConfigError(f"The {type(self).__name__} sandbox can't start: {cause}{remedy}")


def clean_up(launch: Launch, root: Path) -> bool:
    """Remove what a killed launch left behind. Says whether that worked."""
    try:
        return not launch.cleanup or _run_on_host(launch.cleanup, root).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _run_on_host(argv: Sequence[str], root: Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        argv,
        env=command_environment(distrust=root),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_START_SECONDS,
        check=False,
    )


@dataclass(frozen=True, kw_only=True)
class _Limits:
    """The resources that a sandboxed command may use."""

    cpu_seconds: int = 600
    memory_mb: int = 4096
    file_mb: int = 1024
    processes: int = 512

    def __post_init__(self) -> None:
        for limit in fields(_Limits):
            value = getattr(self, limit.name)
            if type(value) is not int or value < 1:
                raise ConfigError(f"{limit.name} must be a whole number above 0, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class _Mounts:
    """The paths that a sandbox shows besides the workspace."""

    mounts: Sequence[tuple[Path, bool]] = ()
    """Absolute paths to show, each with whether it may be changed. The workspace may be one."""

    def _mounted(self, root: Path) -> list[tuple[Path, bool]]:
        """A folder comes before what is in it, which it would hide."""
        return sorted(({root: True} | dict(self.mounts)).items())


@dataclass(frozen=True, kw_only=True)
class Bubblewrap(_Limits, _Mounts, Sandbox):
    """Linux namespaces that show the system's programs, the workspace, and `readable` paths."""

    readable: Sequence[StrPath] = ()
    emptied: Sequence[Path] = ()
    """Folders to show as empty, apart from the mounts and links inside them."""
    links: Sequence[tuple[Path, Path]] = ()
    """Symbolic links to make inside, each with where it leads."""
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Set for every command, over the sandbox's own PATH, HOME and LANG."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.readable, str | os.PathLike):
            raise ConfigError(f'readable takes a list of paths: readable=["{self.readable}"].')

    def wrap(self, argv: Sequence[str], root: Path, variables: Mapping[str, str]) -> Launch:
        line = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        for path in _SYSTEM_PATHS.split():
            line += ["--ro-bind-try", path, path]
        line += ["--proc", "/proc", "--dev", "/dev"]
        for scratch in ("/tmp", "/dev/shm"):
            line += ["--size", str(self.file_mb * _MB), "--tmpfs", scratch]
        for given in self.readable:
            path = os.path.abspath(os.path.expanduser(given))
            line += ["--ro-bind", path, path]
        steps = {place: ["--size", str(_MB), "--tmpfs", str(place)] for place in self.emptied}
        for place, writable in self._mounted(root):
            steps[place] = ["--bind" if writable else "--ro-bind", str(place), str(place)]
        for place in sorted(steps):
            line += steps[place]
        for link, target in self.links:
            line += ["--symlink", str(target), str(link)]
        line += ["--chdir", str(root)]
        line += ["--remount-ro", "/dev", "--remount-ro", "/", "--clearenv"]
        own = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}
        for name, value in {**own, **self.variables, **variables}.items():
            line += ["--setenv", name, value]
        # Set inside, so that the user's other processes don't count. Data, not address space,
        # of which Node, Go and Java reserve far more than they use.
        line += ["prlimit", f"--cpu={self.cpu_seconds}", f"--data={self.memory_mb * _MB}"]
        line += [f"--fsize={self.file_mb * _MB}", f"--nproc={self.processes}", "--core=0"]
        return Launch([*line, "--", *argv])


@dataclass(frozen=True)
class Docker(_Limits, _Mounts, Sandbox):
    """A new container for each command, from an image that is pinned and already pulled."""

    image: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.:/-]*@sha256:[0-9a-f]{64}", self.image):
            raise ConfigError(
                f'The image "{self.image}" is not pinned. Pull it, and give it as '
                "NAME@sha256:DIGEST; `docker images --digests` shows the digest."
            )

    def wrap(self, argv: Sequence[str], root: Path, variables: Mapping[str, str]) -> Launch:
        name = f"harness-{uuid.uuid4().hex}"
        line = ["docker", "run", "--rm", "--init", f"--name={name}", "--pull=never"]
        line += ["--network=none", "--read-only", "--cap-drop=ALL", "--log-driver=none"]
        line += ["--security-opt=no-new-privileges", f"--user={os.getuid()}:{os.getgid()}"]
        line += [f"--memory={self.memory_mb}m", f"--memory-swap={self.memory_mb}m"]
        line += [f"--ulimit=cpu={self.cpu_seconds}", f"--ulimit=fsize={self.file_mb * _MB}"]
        line += [f"--pids-limit={self.processes}", f"--tmpfs=/tmp:exec,size={self.file_mb}m"]
        for place, writable in self._mounted(root):
            path = str(place).replace('"', '""')  # Docker reads --mount as a line of CSV.
            mode = "" if writable else ",readonly"
            line += [f'--mount=type=bind,"source={path}","target={path}"{mode}']
        line += [f"--workdir={root}"]
        line += [f"--env={key}={value}" for key, value in {"HOME": "/tmp", **variables}.items()]
        line += [f"--entrypoint={argv[0]}", self.image, *argv[1:]]
        # Killing the client leaves the container running.
        return Launch(line, cleanup=["docker", "rm", "--force", name])


def sandbox_named(name: str, image: str | None = None, **limits: Any) -> Sandbox:
    """The sandbox that a flag or a setting names. Starts nothing."""
    match name.strip().lower():
        case "bubblewrap" if image:
            raise ConfigError("The bubblewrap sandbox takes no image. Drop it, or choose docker.")
        case "bubblewrap":
            return Bubblewrap(**limits)
        case "docker" if image:
            return Docker(image, **limits)
        case "docker":
            raise ConfigError("The docker sandbox needs an image, as NAME@sha256:DIGEST.")
    raise ConfigError(f'There is no sandbox "{name}". Choose bubblewrap or docker.')
