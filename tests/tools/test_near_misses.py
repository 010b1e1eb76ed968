"""What the file tools do with a call that is nearly right, and with a very long line."""

import re

import pytest

from harness import Runner, RunSnapshot
from harness.testing import ScriptedModel, call
from harness.tools import file_tools

FILES = {
    "config/app.ini": "[server]\nhost = localhost\nport = 8150\nurl = postgres://app:hunter2pass@db\n",
    "app/[id]/page.tsx": "export default rows[id]\nload(cart)\n",
    "app/i/page.tsx": "export default 2\n",
    "Shot 1.02\u202fPM.txt": "seen",
    ".env": "",
}


@pytest.fixture
def use(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def use(name, policy="allow", **given):
        model = ScriptedModel([call(name, **given), "Done"])
        runner = Runner(model, tools=file_tools(tmp_path), policy={"*": policy})
        return runner.run_turn_sync(RunSnapshot(), "Go").transcript[2].text

    return use


@pytest.mark.parametrize(
    "path", ["app.ini", "config/App.INI", "config/apps.ini", "/made/up/app.ini"]
)
@pytest.mark.parametrize(
    ("tool", "more"),
    [("read_file", {}), ("delete", {}), ("edit_file", {"old_text": "a", "new_text": "b"})],
)
def test_a_missed_path_suggests_the_nearest(use, tmp_path, tool, more, path):
    if not (tmp_path / path).exists():  # Some file systems ignore letter case.
        assert 'Did you mean "config/app.ini"?' in use(tool, path=path, **more)


def test_a_suggestion_spells_out_a_character_that_looks_like_a_space(use):
    assert r'"Shot 1.02\u202fPM.txt"' in use("read_file", path="Shot 1.02 PM.txt")


@pytest.mark.parametrize("path", ["zebra.rs", "env"])
def test_nothing_unlike_or_secret_is_suggested(use, path):
    assert "Did you mean" not in use("read_file", path=path)


@pytest.mark.parametrize("policy", ["allow", "ask"])
@pytest.mark.parametrize(
    ("old", "nearest"),
    [
        ("port = 8080", '"port = 8150", at line 3'),
        ("  host = localhost\n  port=8150", r'"host = localhost\nport = 8150", at line 2'),
        ("url = postgres://app:x@db", '"url = postgres://app:[masked:password]@db", at line 4'),
    ],
)
def test_a_missed_edit_shows_the_nearest_text(use, policy, old, nearest):
    assert nearest in use("edit_file", policy, path="config/app.ini", old_text=old, new_text="x")


@pytest.mark.parametrize("glob", ["app/[id]/page.tsx", r"app/\[id\]/*.tsx", "**/[id]/*.{ts,tsx}"])
def test_brackets_in_a_glob_also_stand_for_themselves(use, glob):
    assert "app/[id]/page.tsx" in use("find_files", pattern=glob)
    assert "app/[id]/page.tsx:1:" in use("grep", pattern="export", glob=glob)


def test_brackets_in_a_glob_are_still_a_set(use):
    assert use("find_files", pattern="app/[hij]/*") == "app/i/page.tsx"


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("rows[id]", "[Found only as plain text:]\napp/[id]/page.tsx:1:export default rows[id]"),
        ("load(", "app/[id]/page.tsx:2:load(cart)"),
        ("PORT =", "[Found only in another letter case:]\nconfig/app.ini:3:port = 8150"),
        ("port = [0-9]", "config/app.ini:3:port = 8150"),
    ],
)
def test_a_pattern_that_finds_nothing_is_read_more_loosely(use, pattern, found):
    assert use("grep", pattern=pattern) == found


@pytest.mark.parametrize("size", [15_001, 23_191, 30_000, 100_000])
def test_following_the_notes_reads_a_long_line_to_its_end(use, tmp_path, size):
    whole = f"first\n{'0123456789, ' * size:.{size}}\nlast"
    (tmp_path / "long.json").write_text(whole)
    text, place = "", {"start_line": 1}
    while place:
        page = use("read_file", path="long.json", **place)
        place = {name: int(value) for name, value in re.findall(r"(start_\w+)=(\d+)", page)}
        text += re.sub(r"(\n\[Line \d is cut.\]\n)?\[Read on.*", "", page)
    assert text == whole


def test_a_secret_that_a_page_of_a_long_line_splits_stays_masked(use, tmp_path):
    (tmp_path / "long.json").write_text(f"{'x ' * 25_000}postgres://app:hunter2pass@db")
    assert use("read_file", path="long.json", start_column=50_019).endswith("password]@db")


def test_reading_a_folder_points_to_the_tools_for_one(use):
    assert re.search("is a folder.*grep.*list_files", use("read_file", path="config"))


def test_a_move_onto_a_folder_suggests_the_path_inside_it(use):
    refusal = use("move", source="config/app.ini", destination="app")
    assert 'source "config/app.ini" and destination "app/app.ini"' in refusal


def test_a_search_that_finds_nothing_says_how_to_widen_it(use):
    assert "only the pattern" in use("grep", pattern="localhost", path="app")
    assert use("grep", pattern="zebra") == "No line matches."
    assert "call grep" in use("find_files", pattern="localhost")
