"""A disk that loses or tears whatever was not synced.

The store works on a real folder. At each `os.fsync` the folder is compared with what earlier syncs
made durable, so nothing here depends on how the store writes. One recorded moment gives any number
of crashes: each unsynced name is old or new, each unsynced sector is old or new, and each file's
length is old, new, or any between.
"""

import os
import shutil
import stat
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from unittest import mock

SECTOR = 512
ROOT = 0
_numbers = count(1)


@dataclass(frozen=True)
class DiskState:
    """Files and folders by number. A file is its bytes, and a folder maps names to numbers."""

    durable: dict
    cached: dict
    """What programs see. It outlives a killed process, but not a power cut."""

    @classmethod
    def empty(cls):
        return cls({ROOT: {}}, {ROOT: {}})

    def after_power_cut(self, chance):
        left = {}

        def settle(number):
            new = self.cached.get(number, self.durable.get(number))
            old = self.durable.get(number, type(new)())
            left[number] = new if old == new else _MIXERS[type(new)](old, new, chance)
            for child in left[number].values() if isinstance(new, dict) else ():
                settle(child)

        settle(ROOT)
        return DiskState(left, left)

    def write_to(self, folder):
        """Make the folder hold what programs would see. Gives the path of each number."""
        shutil.rmtree(folder, ignore_errors=True)
        paths = {}

        def write(number, path):
            if number in paths:  # Half of a rename was lost, which leaves one file with both names.
                os.link(paths[number], path)
                return
            paths[number] = path
            if isinstance(content := self.cached[number], dict):
                os.mkdir(path)
                for name, child in content.items():
                    write(child, f"{path}/{name}")
            else:
                with open(path, "wb") as file:
                    file.write(content)

        write(ROOT, folder)
        return paths


def _mixed_names(old, new, chance):
    picked = (
        (name, chance.choice([old, new]).get(name)) for name in sorted(old.keys() | new.keys())
    )
    return {name: number for name, number in picked if number is not None}


def _mixed_bytes(old, new, chance):
    shorter, longer = sorted([len(old), len(new)])
    size = chance.choice(
        [len(old), len(new), len(new), len(new) - 1, chance.randint(shorter, longer)]
    )
    data, share = bytearray(old.ljust(longer, b"\0")), chance.choice([0.5, 0.9, 1])
    for at in range(0, len(new), SECTOR):
        sector = new[at : at + SECTOR]
        if not old.startswith(sector, at) and chance.random() < share:
            data[at : at + SECTOR] = sector.ljust(SECTOR, b"\0")
    return bytes(data[: max(size, shorter)])


_MIXERS = {dict: _mixed_names, bytes: _mixed_bytes}


@contextmanager
def recording(folder, start, note, without=None):
    """Put `start` in the folder, and call `note(state, site)` before each sync and at the end.

    Syncs from the site `without` do nothing.
    """
    durable, numbers, descriptors = dict(start.durable), {}, {}

    def number_of(path, number=None):
        if (inode := os.lstat(path).st_ino) not in numbers:
            numbers[inode] = next(_numbers) if number is None else number
            # Held open, so that it can be read after it is removed, and its inode is never reused.
            descriptors[numbers[inode]] = descriptor = os.open(path, os.O_RDONLY)
            held.callback(os.close, descriptor)
        return numbers[inode]

    def scan(path, cached):
        number = number_of(path)
        found = os.fstat(descriptors[number])
        if stat.S_ISDIR(found.st_mode):
            cached[number] = {name: scan(f"{path}/{name}", cached) for name in os.listdir(path)}
        else:
            cached[number] = os.pread(descriptors[number], found.st_size, 0)
        return number

    def fsync(descriptor=None):
        scan(folder, cached)
        site = descriptor and _sync_site()
        note(DiskState(dict(durable), dict(cached)), site)
        number = descriptor and numbers.get(os.fstat(descriptor).st_ino)
        if number is not None and site != without:
            durable[number] = cached[number]

    cached = dict(start.cached)
    with ExitStack() as held:
        for number, path in start.write_to(folder).items():
            number_of(path, number)
        with mock.patch("os.fsync", fsync):
            yield
        fsync()


def _sync_site():
    """The function that asked for this sync, as in "append" or "write_whole's folder"."""
    caller = sys._getframe(3)
    if caller.f_code.co_name == "sync_folder":
        return f"{caller.f_back.f_code.co_name}'s folder"
    return caller.f_code.co_name
