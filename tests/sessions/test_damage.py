"""A session's file after a cut, an edit, a full disk or a failing one."""

import errno
import os
import random
import resource
import signal
import stat
from itertools import accumulate, count

import pytest

from harness import FileStore, RunSnapshot, SessionCorruptError, SessionError
from tests.support.stored_conversations import checkpoints_of, child, keep, paying, talk


@pytest.fixture(scope="module")
def snapshots():
    return [RunSnapshot(), *checkpoints_of(paying([]), "Pay in € 💶", 'and "ещё"\nmore')]


@pytest.fixture
def path(store, snapshots):
    """The file of session "a": line n + 1 leads to `snapshots[n]`."""
    keep(store, "a", *snapshots)
    return store.dir / "a.jsonl"


@pytest.fixture
def lines(path):
    return path.read_bytes().splitlines(keepends=True)


def cuts(lines):
    """Each length from the header's on, and the checkpoints that it leaves whole but for an LF."""
    ends = list(accumulate(map(len, lines)))
    return [(n, sum(end - 1 <= n for end in ends) - 1) for n in range(ends[0] - 1, ends[-1] + 1)]


def test_a_file_cut_at_any_byte_opens_to_its_last_whole_checkpoint(store, path, lines, snapshots):
    for length, whole in reversed(cuts(lines)):
        os.truncate(path, length)
        assert list(store.read_journal("a")) == lines[: whole + 1], length
        if length % 16 == 0:  # Parsing sees only those lines, and costs far more.
            with store.open("a") as session:
                assert session.snapshot == snapshots[whole], length


def test_a_cut_file_takes_new_turns(store, path, lines, snapshots):
    """Cut around each newline, inside each character, and at random. CUTS=100000 tries all."""
    data, every = b"".join(lines), cuts(lines)
    edges = [(n, whole) for n, whole in every if b"\n" in data[n - 2 : n + 1]]
    torn = [(n, whole) for n, whole in every[:-1] if data[n] & 0xC0 == 0x80]
    others = random.Random(1).sample(every, min(len(every), int(os.environ.get("CUTS", 40))))
    assert torn
    runner = paying([])
    for length, whole in {*edges, *torn, *others}:
        path.write_bytes(data[:length])
        before = snapshots[whole]
        (info,) = store.list()
        assert (store.load("a"), info.status) == (before, before.status)
        assert path.stat().st_size == length, "a reader changed the file"
        end = talk(store, "a", "More", runner=runner)
        assert end.transcript[: len(before.transcript)] == before.transcript
        assert (end.text, len(end.turns)) == ("Done.", len(before.turns) + 1)
        assert store.load("a") == end
        assert path.read_bytes().endswith(b"\n")


@pytest.mark.parametrize(
    "tear",
    [
        pytest.param(lambda line, gap: bytes(len(line)), id="all blocks"),
        pytest.param(lambda line, gap: line[:9000], id="cut"),
        pytest.param(lambda line, gap: bytes(gap) + line[gap:], id="first block"),
        pytest.param(lambda line, gap: line[:gap] + bytes(512) + line[gap + 512 :], id="middle"),
        pytest.param(lambda line, gap: line[:gap] + bytes(len(line) - gap), id="last blocks"),
    ],
)
def test_a_torn_last_line_never_happened_and_its_bytes_are_set_aside(
    store, path, lines, snapshots, tear
):
    keep(store, "a", snapshots[-1].revised(metadata={"notes": "x" * 10_000}))
    before = b"".join(lines)
    torn = tear(path.read_bytes().removeprefix(before), -len(before) % 512 or 512)
    path.write_bytes(before + torn)
    assert (store.load("a"), store.list()[0].status) == (snapshots[-1], "idle")
    assert talk(store, "a", "More") == FileStore(store.dir).load("a")
    assert path.read_bytes().endswith(b'"}\n')
    assert [each.read_bytes() for each in store.dir.glob(".aside/a/*")] == [torn]


@pytest.mark.parametrize("ending", [b"", b"\0", b"\0" * 600])
def test_a_last_line_that_lacks_only_its_newline_is_kept(store, path, lines, snapshots, ending):
    path.write_bytes(b"".join(lines)[:-1] + ending)
    assert store.load("a") == snapshots[-1]
    talk(store, "a", "More")
    assert path.read_bytes().startswith(b"".join(lines))
    assert len(FileStore(store.dir).load("a").turns) == 3


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda line: line[:20] + b"\0" + line[21:], id="one NUL"),
        pytest.param(lambda line: line[:-1] + b"\x0b", id="changed newline"),
        pytest.param(lambda line: line.replace(b"Done", b"Dome")[:-1], id="changed, no newline"),
        pytest.param(lambda line: bytes(1024) + line, id="zeroed line before"),
    ],
)
def test_other_damage_to_the_last_line_is_reported(store, path, lines, spoil):
    assert damaged_line(store, path, *lines[:-1], spoil(lines[-1])) == len(lines)


def damaged_line(store, path, *lines):
    """Where a file of these lines is refused, by a reader, a writer and a fork alike."""
    path.write_bytes(data := b"".join(lines))
    numbers = set()
    for action in (store.load, store.open, lambda id: store.fork(id, "b")):
        with pytest.raises(SessionCorruptError, match="check a --salvage") as caught:
            action("a")
        assert f"at line {caught.value.line}:" in str(caught.value)
        numbers.add(caught.value.line)
    assert (path.read_bytes(), "b" in store) == (data, False)
    (number,) = numbers
    return number


def test_a_changed_byte_is_reported_with_its_line(store, path, lines):
    chance = random.Random(1)
    for index, line in enumerate(lines):
        for at in [0, len(line) - 4, len(line) - 2, *chance.sample(range(len(line) - 1), 8)]:
            spoilt = line[:at] + bytes([line[at] ^ 1]) + line[at + 1 :]
            assert (
                damaged_line(store, path, *lines[:index], spoilt, *lines[index + 1 :]) == index + 1
            )


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda one, two: [two], id="missing"),
        pytest.param(lambda one, two: [two, one], id="reordered"),
        pytest.param(lambda one, two: [one[:-1], two], id="joined"),
        pytest.param(lambda one, two: [one[:30], b"\n", two], id="shortened"),
        pytest.param(lambda one, two: [b"\n", one, two], id="blank"),
        pytest.param(lambda one, two: [one[:20], b"\0" * 300, one[20:], two], id="NULs"),
        pytest.param(lambda one, two: [b"\0" * len(one), two], id="zeroed"),
    ],
)
def test_a_line_out_of_place_is_reported_wherever_it_is(store, path, lines, spoil):
    for index in range(len(lines) - 1):
        spoilt = spoil(*lines[index : index + 2])
        assert damaged_line(store, path, *lines[:index], *spoilt, *lines[index + 2 :]) == index + 1


def test_a_repeated_last_line_is_reported(store, path, lines):
    assert damaged_line(store, path, *lines, lines[-1]) == len(lines) + 1


@pytest.mark.parametrize("length", [0, 20, -2])
def test_a_file_without_a_whole_header_is_not_taken_for_a_new_session(store, path, lines, length):
    assert damaged_line(store, path, lines[0][:length]) == 1
    assert [info.status for info in store.list()] == ["damaged"]


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda data: data.replace(b"\n", b"\r\n"), "CRLF"),
        (lambda data: b"\xef\xbb\xbf" + data, "byte order mark"),
        (lambda data: b'{"role":"user","content":"Hi"}\n', "not the header"),
    ],
)
def test_a_file_saved_by_another_program_is_refused_with_the_cause(store, path, save, cause):
    path.write_bytes(save(path.read_bytes()))
    with pytest.raises(SessionCorruptError, match=cause):
        store.load("a")


def test_a_newer_format_is_refused_by_name_and_not_called_damaged(store, path):
    path.write_bytes(data := b'{"format":"harness-session","version":3}\nanything')
    for action in (store.load, store.open):
        with pytest.raises(SessionError, match=r"version 3.*Upgrade") as caught:
            action("a")
        assert not isinstance(caught.value, SessionCorruptError)
    assert [info.status for info in store.list()] == ["newer_format"]
    assert path.read_bytes() == data


def test_a_damaged_session_is_listed_and_can_be_deleted(store, path, lines):
    path.write_bytes(b"".join(lines) + b"garbage\n")
    assert [info.status for info in store.list()] == ["damaged"]
    store.delete("a")
    assert not store.list()


def fill_disk(pipe, store, id, room):
    """The kernel writes what fits of a line, and then refuses, as it does on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    payments = []
    with pytest.raises(SessionError) as caught:
        talk(store, id, "one", runner=paying(payments))
    pipe.send((str(caught.value), payments))


def test_a_disk_that_fills_at_any_write_stops_the_turn_and_runs_no_unrecorded_tool(store):
    steps = checkpoints_of(paying([]), "one")
    talk(store, "whole", "one", runner=paying([]))
    ends = list(accumulate(map(len, store.read_journal("whole"))))
    started = next(index for index, step in enumerate(steps) if step.calls)
    for stored in range(len(steps)):
        id = f"s{stored}"
        with child(fill_disk, store, id, ends[stored] + 60) as (_, pipe):
            message, payments = pipe.recv()
        assert f"the one before it stands: {os.strerror(errno.EFBIG)}" in message
        assert store.load(id).revision == stored
        assert (store.dir / f"{id}.jsonl").read_bytes().endswith(b"\n")
        assert len(payments) == (stored > started)
        with store.open(id, wait=10) as session:
            paying(payments).resume_sync(session.snapshot, checkpoint=session.checkpoint)
        assert (store.load(id).status, len(payments)) == ("idle", min(stored, 1))


def test_a_session_that_does_not_fit_leaves_nothing_behind(store):
    with child(fill_disk, store, "a", 20) as (_, pipe):
        assert "can't be created" in pipe.recv()[0]
    assert not store.list()
    assert not list(store.dir.rglob("*.draft"))


@pytest.mark.parametrize("failing", range(1, 8))
def test_after_a_failed_fsync_the_writer_refuses_until_reopened(store, monkeypatch, failing):
    calls, payments = count(1), []

    def fsync(descriptor, real=os.fsync):
        if next(calls) == failing:
            raise OSError(errno.EIO, "Input/output error")
        real(descriptor)

    with store.open("a") as session:
        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(SessionError, match="Input/output error"):
            paying(payments).run_turn_sync(session.snapshot, "one", checkpoint=session.checkpoint)
        assert store.load("a") == session.snapshot
        assert session.snapshot.revision == failing - 1
        with pytest.raises(SessionError, match="Open it again"):
            paying(payments).run_turn_sync(session.snapshot, "two", checkpoint=session.checkpoint)
    assert len(payments) == (failing > 4)
    assert talk(store, "a", "three").text == "Re: three"


def test_files_and_folders_are_synced_before_a_write_returns(store, monkeypatch, snapshots):
    keep(store, "other")
    path, synced = store.dir / "a.jsonl", []

    def fsync(descriptor):
        found = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(found.st_mode) else found.st_size, path.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    with store.open("a") as session:
        assert synced == [(path.stat().st_size, False), ("folder", True)]
        for snapshot in snapshots[1:]:
            session.checkpoint(snapshot)
            assert synced.pop() == (path.stat().st_size, True)
    store.delete("a")
    assert synced[-1] == ("folder", False)
