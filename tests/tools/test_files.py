import os
from pathlib import Path

import pytest

from harness import ConfigError, Runner, RunSnapshot
from harness.testing import ScriptedModel, call
from harness.tools import file_tools, path_tool


@pytest.fixture
def root(tmp_path):
    hidden = [".env", ".docker/config.json", ".git/config", "node_modules/c", "../out"]
    for name in ["a.txt", "src/b.py", *hidden]:
        path = (tmp_path / "root" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("one\ntwo\nthree\n")
    root = tmp_path / "root"
    (root / "away").symlink_to(tmp_path)
    (root / "innocent").symlink_to(".env")
    (root / "leak").symlink_to("../out")
    os.mkfifo(root / "pipe")
    return root


def turn(tools, step, policy=None):
    runner = Runner(ScriptedModel([step, "Done"]), tools=tools, policy=policy)
    return runner.run_turn_sync(RunSnapshot(), "Go")


@pytest.fixture
def use(root):
    allow = {"*": "allow"}
    return lambda name, **given: turn(file_tools(root), call(name, **given), allow).transcript[2]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (call("read_file", path="innocent"), "withheld"),
        (call("read_file", path="pipe"), "pipe, socket"),
        (call("read_file", path="a\0"), "not a valid path"),
        (call("grep", pattern=".", path="away"), "outside"),
        (call("write_file", path="pipe", content=""), "pipe, socket"),
        (call("write_file", path=".git/hooks/x", content=""), "git"),
        (call("move", source=".env", destination="x"), "withheld"),
        (call("move", source=".docker", destination="x"), "secret"),
        (call("move", source="src", destination=".git/hooks"), "git"),
        (call("move", source="a.txt", destination="away/x"), "outside"),
        (call("delete", path="src/..", recursive=True), "workspace itself"),
        (call("delete", path=".git", recursive=True), "git"),
    ],
)
def test_a_refusal_stands_when_the_policy_allows_everything(root, step, words):
    result = turn(file_tools(root), step, {"default": "allow"}).transcript[2]
    assert result.outcome == "denied"
    assert words in result.text


def test_reads_run_and_changes_wait_with_a_diff(root):
    steps = [
        call("list_files"),
        call("edit_file", path="a.txt", old_text="two", new_text="2"),
        call("write_file", path="new", content="x\n"),
        call("mkdir", path="d"),
        call("move", source="a.txt", destination="b"),
        call("delete", path="a.txt"),
    ]
    snapshot = turn(file_tools(root), steps, {})
    assert ".env (withheld)\n.git/\na.txt\naway (link)" in snapshot.transcript[2].text
    edit, write, _, _, _ = snapshot.pending
    assert edit.preview == "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
    assert write.preview == "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n"


def test_a_link_changed_while_waiting_is_checked_again(root):
    waiting = turn(file_tools(root), call("write_file", path="d/out", content=""), {})
    (root / "d").symlink_to(root.parent)
    runner = Runner(ScriptedModel(["Done"]), tools=file_tools(root), policy={})
    runner.resume_sync(waiting, approvals={waiting.pending[0].id: True})
    assert (root.parent / "out").read_text() == "one\ntwo\nthree\n"


@pytest.mark.parametrize("lines", [{"start_line": 0}, {"end_line": 0}, {"end_line": -1}])
def test_a_models_usual_words_for_the_whole_file_read_all_of_it(use, lines):
    assert use("read_file", path="a.txt", **lines).text == "one\ntwo\nthree\n"


def test_reading_takes_ranges_pages_images_and_binaries(root, use):
    assert use("read_file", path="a.txt", start_line=2, end_line=2).text == "two\n"
    assert "ends before" in use("read_file", path="a.txt", start_line=9).text
    assert '"nope": No such file' in use("read_file", path="nope").text
    (root / "big").write_text("123456789\n" * 2000 + "x" * 50_000 + "\nend")
    assert use("read_file", path="big").text.endswith("start_line=1501.]")
    assert "Line 2001 is cut" in use("read_file", path="big", start_line=2001).text
    assert use("read_file", path="big", start_line=2002).text == "end"
    (root / "x").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    assert use("read_file", path="x").images[0].url.startswith("data:image/png")
    (root / "x").write_bytes(b"a\0b")
    assert "binary" in use("read_file", path="x").text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_edit_keeps_line_ends_encoding_and_mode(root, use, encoding, end):
    (file := root / "x").write_bytes(f"café{end}b{end}c".encode(encoding))
    file.chmod(0o751)
    assert use("read_file", path="x").text == "café\nb\nc"
    use("edit_file", path="x", old_text="é\nb", new_text="è\n1\n2")
    assert file.read_bytes() == f"cafè{end}1{end}2{end}c".encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o751


def test_an_edit_needs_one_match_or_replace_all(root, use):
    (root / "x").write_bytes(b"a\r\na\n")
    assert "not found" in use("edit_file", path="x", old_text="z", new_text="").text
    assert "lines 1, 2" in use("edit_file", path="x", old_text="a", new_text="").text
    use("edit_file", path="x", old_text="a", new_text="1\n2", replace_all=True)
    assert (root / "x").read_bytes() == b"1\r\n2\r\n1\n2\n"


def test_a_small_edit_of_a_long_file_has_a_diff_with_its_line_numbers(root):
    (root / "x").write_text("".join(f"{n}\n" for n in range(1, 30_000)))
    step = call("edit_file", path="x", old_text="\n25000\n", new_text="\n")
    assert turn(file_tools(root), step, {}).pending[0].preview == (
        "--- a/x\n+++ b/x\n@@ -24997,7 +24997,6 @@\n"
        " 24997\n 24998\n 24999\n-25000\n 25001\n 25002\n 25003\n"
    )


def test_an_edit_cannot_grow_a_file_past_the_limit(root, use):
    (root / "x").write_text("a" * 10_001)
    result = use("edit_file", path="x", old_text="a", new_text="b" * 1000, replace_all=True)
    assert "over 10,000,000 bytes" in result.text
    assert (root / "x").read_text() == "a" * 10_001


def test_a_failed_write_leaves_the_old_file_and_no_draft(root, use, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    assert use("edit_file", path="src/b.py", old_text="one", new_text="x").outcome == "error"
    assert [each.read_text() for each in (root / "src").iterdir()] == ["one\ntwo\nthree\n"]


def test_searches_skip_secrets_links_pipes_and_ignored_folders(use):
    assert use("grep", pattern="TWO$", ignore_case=True).text == "a.txt:2:two\nsrc/b.py:2:two"
    assert use("find_files", pattern="**/*.{py,txt,json}").text == "a.txt\nsrc/b.py"
    assert use("find_files", pattern="src/*", path="src").text == "src/b.py"
    assert use("find_files", pattern="s*").text == "src/"
    assert use("grep", pattern=r"\bt.*o|nine", path="src").text == "src/b.py:2:two"
    assert use("grep", pattern="^two", path="src").text == "src/b.py:2:two"
    assert "not a valid regular" in use("grep", pattern="(").text


def test_grep_is_bounded_in_output_and_time(root, use, monkeypatch):
    (root / "x").write_text("a\n" * 9000)
    assert use("grep", pattern="a", path="x").text.endswith("Narrow the search.]")
    (root / "x").write_text("a" * 80 + "!")
    monkeypatch.setattr("harness.tools.files.search.MAX_SECONDS", 0.3)
    assert "Stopped after" in use("grep", pattern="(a+)+$", path="x").text


def test_moving_and_deleting_act_on_a_link_and_lose_nothing_else(root, use):
    (root / "link").symlink_to(root / "src")
    use("move", source="link", destination="d/link")
    assert (root / "d/link").is_symlink()
    use("delete", path="d/link", recursive=True)
    assert "exists" in use("move", source="a.txt", destination="src/b.py").text
    assert "not empty" in use("delete", path="src").text
    use("delete", path="src", recursive=True)
    assert not (root / "src").exists()


def test_installed_packages_can_be_deleted_with_the_keys_that_they_bring(root, use):
    for name in ["venv/lib/site-packages/a/test.key", "node_modules/a/.npmrc", "certs/cacert.pem"]:
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
        use("delete", path=(top := name.split("/")[0]), recursive=True)
        assert not (root / top).exists()


def test_a_secrets_folder_shows_its_source_code_and_keeps_its_data(root, use):
    (root / "secrets").mkdir()
    for name in ["store.py", "db"]:
        (root / "secrets" / name).write_text("needle")
    assert use("grep", pattern="needle").text == "secrets/store.py:1:needle"
    assert use("list_files", path="secrets").text == "db (withheld)\nstore.py"
    assert use("move", source="secrets", destination="plain").outcome == "denied"
    assert use("delete", path="secrets", recursive=True).outcome == "denied"


def test_a_default_path_is_the_workspace_also_when_the_tool_is_called_directly(root):
    tools = {each.name: each for each in file_tools(root / "src")}
    assert tools["list_files"]() == "b.py"


def test_a_custom_tool_gets_the_guard_and_resolved_paths(root):
    @path_tool(root, reads="paths", writes="to")
    async def pack(paths: list[Path], to: str = "packed") -> str:
        return f"{paths[0].parent} {to}"

    step = call("pack", paths=["a.txt"])
    assert turn([pack], step, {"pack": "allow"}).transcript[2].text == f"{root} {root / 'packed'}"
    assert turn([pack], step, {}).pending[0].reason == "pack changes packed"
    assert turn([pack], call("pack", paths=["a.txt", ".env"])).transcript[2].outcome == "denied"
    with pytest.raises(ConfigError, match="which has: path"):
        path_tool(root, reads="pth", name="typo")(lambda path: path)
