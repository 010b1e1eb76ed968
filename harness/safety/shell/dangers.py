"""What never runs, and the names of the dangers that a person is asked about."""

import os
import re
from fnmatch import fnmatchcase

from harness.safety.paths import is_secret

from .words import split_options
from .wrappers import find_roots

DOWNLOADERS = {"curl", "wget", "fetch", "http", "aria2c", "nc"}
INTERPRETERS = re.compile(r"python[\d.]*|perl|ruby|node|php|eval|source|\.")
FIND_FILTERS = re.compile(r"-(i?name|i?path|i?regex|[acm](time|min)|newer|size|empty|user|perm)")

_SYSTEM = "/bin /boot /dev /etc /lib /lib64 /proc /sbin /sys /usr /var /System /Library"
_VITAL = {"/", "/home", "/root", "/Users", "/usr/bin", "/usr/lib", *_SYSTEM.split()}
_DISK = re.compile(
    r"/dev/((s|h|v|xv)d[a-z*?\[]|nvme|mmcblk|r?disk|md[\d/]|dm-|loop\d|mapper/|root$|k?mem$|nbd\d)"
)
_FORMATTERS = re.compile(r"mkfs(\..+)?|mke2fs|mkswap|mkdosfs|mkntfs|newfs(_.+)?")
_DISK_WRITERS = {"shred", "wipefs", "blkdiscard", "fdisk", "sfdisk", "sgdisk", "gdisk", "parted"}
_POWER = {"shutdown", "reboot", "halt", "poweroff"}
_SQL_CLIENTS = {"psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "clickhouse-client"}
_SQL = re.compile(r"(?i)\b(drop\s+\w+|truncate\b|delete\s+from|update\s+\S+\s+set|alter\s+table)")
_INSTALLERS = re.compile(
    r"((python[\d.]* -m |uv )?pip[\d.]* install|uv (add|tool install)|pipx install|poetry add"
    r"|(npm|pnpm|yarn|bun) (install|add|i|ci)"
    r"|(cargo|go|gem|brew|snap|conda|mamba) (install|add|get)"
    r"|(apt|apt-get|dnf|yum|zypper|apk)( -\S+)* (install|add)|pacman -S\w*|composer require)( |$)"
)
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?\w[\w.-]*)(\[[\w,-]+\])?((==|>=|<=|~=|@[\^~]?)\d[\w.]*)?")
_INSTALL_FLAGS = {"-q", "--quiet", "-U", "--upgrade", "-y", "-D", "--dev", "--save-dev", "--save"}

_DESTRUCTIVE_GIT = "is a destructive git command: it can discard work or history"
# Matched against the start of the command, its words joined by spaces.
_NAMED = {
    r"(chmod|chown|chgrp|chattr|setfacl)\b": "changes permissions or ownership",
    r"(systemctl|service|launchctl|rc-service|supervisorctl|crontab)\b": "controls system services",
    r"git( .*)? (reset .*--hard|clean|push .*(-f|--force|--delete|--mirror|(?<= )[+:]\w)"
    r"|branch .*-[dD]|checkout( .*)? (--|\.|-f)|restore|stash (drop|clear)|rebase|filter-\w+"
    r"|reflog (expire|delete))": _DESTRUCTIVE_GIT,
    r"git (switch|mv|tag|merge|cherry-pick|revert)( .*)? (-[a-z]*[fC]\b|--(force|discard|abort))"
    r"|git tag( .*)? (-d|--delete)\b": _DESTRUCTIVE_GIT,
    r"(docker|podman|docker-compose)( .*)? (stop|kill|rmi?|down|prune|restart)\b"
    r"|kubectl( .*)? (delete|drain)\b": "stops or removes containers",
    r"(kill|pkill|killall)\b": "kills processes",
    r"dropdb\b|redis-cli .*(?i:flush)": "runs destructive SQL or empties a database",
    r"find .*-delete": "deletes recursively",
    r"(rm|rmdir|unlink|shred)\b": "deletes files",
    r"(curl|wget|ssh|scp|nc|git (push|pull|fetch|clone))\b": "reaches the network",
    r"(env|printenv|set|export)$": "prints the environment",
}


def absolute(path: str, cwd: str) -> str:
    """The path by its spelling alone: what is blocked doesn't depend on this machine's links."""
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser("~") + path[1:]
    path = os.path.normpath("/root" if path == "~root" else os.path.join(cwd, path))
    return "/" + path.lstrip("/")


def _is_vital(path: str, cwd: str) -> bool:
    """Whether it is the root, a system folder, the home folder, or all that one of them holds."""
    full = re.sub(r"(/\.?\*+)+$", "", absolute(path, cwd)) or "/"
    return bool(path) and any(
        vital.count("/") == full.count("/") and fnmatchcase(vital, full)
        for vital in (*_VITAL, os.path.expanduser("~"))
    )


def written_paths(name: str, args: list[str]) -> list[str]:
    """The files that a well-known program would write."""
    found = split_options(args)
    if name == "dd":
        return [arg[3:] for arg in args if arg.startswith("of=")]
    if name in {"cp", "mv", "install", "ln", "rsync"}:
        return found.operands[-1:]
    if name in {"tee", "truncate", "touch"}:
        return found.operands
    if name == "sed" and found.has("-i --in-place"):
        return [operand for operand in found.operands if operand][1:]
    if name in {"curl", "wget", "sort"}:
        output = "-O --output-document" if name == "wget" else "-o --output"
        return [path for path in split_options(args, output).values(output) if path != "-"]
    return []


def blocked_write(path: str, cwd: str) -> str | None:
    full = absolute(path, cwd)
    if _DISK.match(full):
        return f"overwrites the disk {full}"
    return "can shut down the machine" if full == "/proc/sysrq-trigger" else None


def write_reason(path: str, cwd: str) -> str:
    full = absolute(path, cwd)
    if is_secret(path):
        return f"writes to the key or secret file {path}"
    if "/" + full.split("/")[1] in _SYSTEM.split() or path.startswith("~/."):
        return f"writes to the settings or system file {path}"
    return f"writes to {path}"


def blocked(name: str, args: list[str], cwd: str) -> str | None:
    """Why this must never run, if so."""
    if args in (["--help"], ["--version"]):
        return None
    found = split_options(args)
    if reason := blocked_wipe(name, args, cwd):
        return reason
    on_disk = any(_DISK.match(absolute(path, cwd)) for path in found.operands)
    only_lists = found.has("-l --list --print") or "print" in args
    if (
        _FORMATTERS.fullmatch(name)
        or (name in _DISK_WRITERS and on_disk and not only_lists)
        or (name == "cryptsetup" and {"luksFormat", "erase"} & set(args))
        or (name == "diskutil" and re.match("(?i)(secure)?erase|zero|partition", " ".join(args)))
    ):
        return "formats or overwrites a disk"
    if (
        (name in _POWER and not found.has("-c"))
        or (name in {"init", "telinit"} and {"0", "6"} & set(args))
        or (
            name in {"systemctl", "loginctl"}
            and {*_POWER, "kexec"} & {arg.removesuffix(".target") for arg in args}
        )
    ):
        return "shuts down or restarts the machine"
    return "kills every process" if _kills_everything(name, args) else None


def blocked_wipe(name: str, args: list[str], cwd: str) -> str | None:
    wiped = next((path for path in _wiped(name, args) if _is_vital(path, cwd)), None)
    return wiped and f"wipes {wiped}: the root, a system folder or the home folder"


def _wiped(name: str, args: list[str]) -> list[str]:
    found = split_options(args)
    if name == "rm" and (_is_recursive(args) or any(a.endswith("*") for a in args)):
        return found.operands
    if name == "find" and "-delete" in args and not any(map(FIND_FILTERS.match, args)):
        return find_roots(args)[0]
    if name == "rsync" and any(arg.startswith("--del") for arg in args):
        return found.operands[-1:]
    if name in {"chmod", "chown", "chgrp"} and found.has("-R --recursive"):
        return [path for path in found.operands if path in {"/", "/*"}]
    return found.operands[:-1] if name == "mv" and not found.has("-t") else []


def _is_recursive(args: list[str]) -> bool:
    return any(
        option in {"-r", "-R"} or (len(option) > 2 and "--recursive".startswith(option))
        for option, _ in split_options(args).options
    )


def _kills_everything(name: str, args: list[str]) -> bool:
    if name == "kill":
        # A first "-1" is the signal; any later one means every process.
        targets = args[2:] if args[:1] in (["-s"], ["-n"]) else args[1:] or args
        asks_only = args[:1] in (["-l"], ["-0"]) or args == ["-1"]
        return not asks_only and bool({"-1", "1"} & set(targets))
    if name in {"pkill", "killall"}:
        found = split_options([a for a in args if not re.match("-[A-Z]{3}", a)], "-u -U --user")
        if not found.operands:
            return found.has("-u -U --user")
        return bool({"", ".", ".*", ".+", "^", "*", "init", "systemd"} & set(found.operands))
    return name == "killall5"


def named_danger(name: str, args: list[str], stdin: str) -> str | None:
    line = " ".join([name, *args])
    if name == "rm" and _is_recursive(args):
        return "deletes recursively"
    if name in _SQL_CLIENTS and _SQL.search(f"{line}\n{stdin}"):
        return "runs destructive SQL"
    if _INSTALLERS.match(line):
        return "installs packages"
    return next((why for pattern, why in _NAMED.items() if re.match(pattern, line[:500])), None)


def installed_packages(name: str, args: list[str]) -> list[str]:
    """The packages of a plain install by name. Empty with a file, an address or another index."""
    installer = _INSTALLERS.match(" ".join([name, *args]))
    if not installer:
        return []
    own = installer[0].split()[1:]
    if args[: len(own)] != own or (name.startswith("apt") and set(own[:-1]) - _INSTALL_FLAGS):
        return []
    named = [_PACKAGE.fullmatch(arg) for arg in args[len(own) :] if arg not in _INSTALL_FLAGS]
    return [match[1] for match in named if match] if all(named) else []
