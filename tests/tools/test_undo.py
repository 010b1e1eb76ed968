"""Taking back what the file tools changed, from a session that is reopened at every step."""

import os
import random

import pytest

from harness.tools import FileChanges
from tests.support.file_sessions import FileSession

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def session(tmp_path):
    return FileSession(tmp_path)


def changes(session, since_turn=0):
    return FileChanges(session.store.load("s"), session.root, since_turn)


def tree(root):
    def entry(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {str(path.relative_to(root)): entry(path) for path in root.rglob("*")}


def test_every_kind_of_change_is_taken_back_to_the_byte(session):
    root = session.root
    (root / "old/inner/empty").mkdir(parents=True)
    (root / "old/inner/run.sh").write_bytes(b"\x00\xff")
    (root / "old/inner/run.sh").chmod(0o755)
    (root / "old/link").symlink_to("inner")
    (root / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree")
    before = tree(root)
    session.use("edit_file", path="a.txt", old_text="two", new_text="2")
    session.use("move", source="a.txt", destination="new/b.txt")
    session.use("edit_file", path="new/b.txt", old_text="one", new_text="1")
    session.use("write_file", path="deep/er/c.txt", content="c")
    session.use("mkdir", path="made/too")
    session.use("delete", path="old", recursive=True)
    assert set(tree(root)) == {
        "new",
        "new/b.txt",
        "deep",
        "deep/er",
        "deep/er/c.txt",
        "made",
        "made/too",
    }
    assert not changes(session).undo().left
    assert tree(root) == before


def test_any_run_of_changes_is_taken_back_to_the_start_of_any_turn(session):
    rng, trees = random.Random(1), []
    for number in range(40):
        trees.append(tree(session.root))
        path, other = rng.sample(["a", "b", "d/a", "d/e/b", "d"], 2)
        content = "".join(rng.choices(["x\n", "y\n", f"{number}\n"], k=6))
        name, arguments = rng.choice(
            [
                ("write_file", {"path": path, "content": content}),
                ("write_file", {"path": other, "content": content}),
                (
                    "edit_file",
                    {"path": path, "old_text": "x", "new_text": "y", "replace_all": True},
                ),
                ("move", {"source": path, "destination": other}),
                ("delete", {"path": path, "recursive": True}),
            ]
        )
        session.use(name, **arguments)
    for turn in range(35, -1, -5):
        recent = changes(session, turn)
        report = recent.undo()
        assert (tree(session.root), report.left) == (trees[turn], {})
        with session.store.open("s") as opened:
            opened.checkpoint(recent.noted(opened.snapshot, report))
    assert not changes(session)


def test_the_users_later_work_is_never_overwritten_and_the_rest_is_restored(session):
    for name in ("edited", "deleted", "moved", "untouched"):
        (session.root / name).write_text("old\n")
    for name in ("edited", "untouched"):
        session.use("edit_file", path=name, old_text="old", new_text="new")
    session.use("write_file", path="created", content="new")
    session.use("delete", path="deleted")
    session.use("move", source="moved", destination="there")
    for name in ("edited", "created", "deleted", "moved"):
        (session.root / name).write_text("mine")
    report = changes(session).undo()
    assert (report.restored, set(report.left)) == (
        ["untouched"],
        {"edited", "created", "deleted", "there"},
    )
    assert {name: held for name, (_, held) in tree(session.root).items()} == {
        **dict.fromkeys(["edited", "created", "deleted", "moved"], b"mine"),
        **dict.fromkeys(["untouched", "there"], b"old\n"),
    }


@pytest.mark.parametrize(("source", "edited"), [("d/a", "e"), ("d", "e/a")])
def test_what_was_moved_stays_where_the_user_went_on_working_in_it(session, source, edited):
    session.use("write_file", path="d/a", content="one")
    session.use("move", source=source, destination="e")
    if source == "d":
        session.use("edit_file", path=edited, old_text="one", new_text="two")
    (session.root / edited).write_text("mine")
    report = changes(session, 1).undo()
    assert (report.restored, "e" in report.left) == ([], True)
    assert (session.root / edited).read_text() == "mine"


def test_a_restored_file_is_named_by_the_path_that_it_has_again(session):
    session.use("write_file", path="d/a", content="one")
    session.use("move", source="d", destination="e")
    session.use("edit_file", path="e/a", old_text="one", new_text="two")
    assert changes(session, 1).undo().restored == ["d", "d/a"]


def test_an_edit_keeps_what_changed_and_not_the_file(session):
    rng = random.Random(2)
    lines = [f"{rng.random()}\n" for _ in range(20_000)]
    (session.root / "big").write_text("".join(lines))
    session.use("edit_file", path="big", old_text=lines[9000], new_text="new\n")
    assert len(session.stored()) < 20_000
    changes(session).undo()
    assert (session.root / "big").read_text() == "".join(lines)


def test_a_secret_is_never_kept_and_an_edit_beside_one_is_still_undone(session):
    for name in ("beside", "gone"):
        (session.root / name).write_text(f"a\ntoken = {TOKEN}\nb\n")
    session.use("edit_file", path="beside", old_text="a\n", new_text="c\n")
    result = session.use("delete", path="gone")
    assert "pieces" not in str(result.details)
    report = changes(session).undo()
    assert (session.root / "beside").read_text() == f"a\ntoken = {TOKEN}\nb\n"
    assert "held a secret" in report.left["gone"]


def test_a_deletion_past_the_limit_says_that_it_was_not_kept(session):
    (session.root / "big").write_bytes(bytes(10_500_000))
    session.use("delete", path="big")
    assert "over 10 MB" in changes(session).undo().left["big"]


@pytest.mark.parametrize("path", ["../outside", ".git/hooks/pre-commit", ".env"])
def test_a_strangers_session_restores_nothing_where_a_tool_could_not_write(session, path):
    (session.root / "a").write_text("text")
    session.use("delete", path="a")
    snapshot = session.store.load("s")
    snapshot.transcript[2].details["undo"]["steps"][0]["path"] = path
    assert path in FileChanges(snapshot, session.root).undo().left
    assert not (session.root / path).exists()


def test_changes_that_were_made_in_another_folder_are_not_applied_here(session, tmp_path):
    (session.root / "a").write_text("text")
    session.use("delete", path="a")
    assert not FileChanges(session.store.load("s"), tmp_path)


def test_the_diff_has_each_files_net_change(session):
    (session.root / "a").write_text("one\n")
    (session.root / "b").write_text("bye\n")
    session.use("edit_file", path="a", old_text="one", new_text="two")
    session.use("move", source="a", destination="c")
    session.use("edit_file", path="c", old_text="two", new_text="three")
    session.use("write_file", path="passing", content="x")
    session.use("delete", path="passing")
    session.use("delete", path="b")
    assert changes(session).diff().splitlines() == [
        "moved a to c",
        *("--- a/c", "+++ b/c", "@@ -1 +1 @@", "-one", "+three"),
        *("--- a/b", "+++ /dev/null", "@@ -1 +0,0 @@", "-bye"),
    ]


def test_the_diff_leaves_out_what_the_user_changed_since(session):
    session.use("write_file", path="a", content="the model's\n")
    (session.root / "a").write_text("mine\n")
    assert changes(session).diff().endswith("@@\n+the model's\n")
