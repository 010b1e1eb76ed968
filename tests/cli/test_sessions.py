import json
import os
import time

import pytest
from click.testing import CliRunner

from harness_cli.main import harness
from tests.support.stored_conversations import checkpoints_of, keep, paying, talk, texts


@pytest.fixture
def sessions(store, tmp_path, monkeypatch):
    """Runs `harness sessions ...` in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*args, code=0, input=None):
        command = ["sessions", *args, "--session-dir", str(store.dir)]
        result = CliRunner().invoke(harness, command, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def damage(store, id):
    path = store.dir / f"{id}.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"text":"two"', b"\0" * 300))


def test_ls_shows_the_newest_first(sessions, store):
    assert "no sessions yet" in sessions("ls")
    talk(store, "a", "[bold]Old", "two")
    talk(store, "b", "New")
    os.utime(store.dir / "a.jsonl", (time.time() - 7300,) * 2)
    heading, new, old = sessions("ls").splitlines()
    assert heading.split() == ["ID", "AGE", "TURNS", "STATUS", "FOLDER", "TITLE"]
    assert old.split() == ["a", "2h", "2", "idle", "-", "[bold]Old"]
    assert new.endswith("New")
    listed = json.loads(sessions("ls", "--json"))
    assert [(each["id"], each["turns"]) for each in listed] == [("b", 1), ("a", 2)]


def test_a_chat_is_listed_with_its_folder_and_found_by_a_word_in_it(sessions, chat, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    os.mkdir("shop")
    chat(["Hello", "Fix the café menu", "Bye"], "--session", "s", "--root", "shop")
    assert sessions("ls").splitlines()[1].split()[-2:] == ["~/shop", "Hello"]
    assert json.loads(sessions("ls", "--json"))[0]["folder"] == os.path.realpath("shop")
    heading, first, *_ = sessions("search", "CAFE", "menu").splitlines()
    assert heading.split()[::2] == ["s", "~/shop"]
    assert first == "  #2 user: Fix the café menu"
    assert json.loads(sessions("search", "cafe", "--json"))[0]["info"]["id"] == "s"
    assert 'No session has "tea"' in sessions("search", "tea", code=1)


def test_show_prints_all_turns_or_one(sessions, store):
    talk(store, "s", "one", "two", runner=paying([]))
    assert sessions("show", "s").count("Paid.") == 2
    last = sessions("show", "s", "--turn", "-1")
    assert "Turn 1 (answer)\n  user:\n    two\n" in last
    assert "Turn 0" not in last
    assert "has no turn 2" in sessions("show", "s", "--turn", "2", code=2)


def test_show_names_the_call_in_flight(sessions, store):
    keep(store, "s", next(each for each in checkpoints_of(paying([]), "Pay") if each.open_calls))
    assert "No result yet: pay" in sessions("show", "s")


@pytest.mark.parametrize("command", [["ls"], ["search", "title"], ["show", "s"], ["export", "s"]])
def test_stored_text_cannot_drive_the_terminal(sessions, store, command):
    talk(store, "s", "\x1b]0;title\x07")
    assert "\\x1b]0;title\\x07" in sessions(*command)


def test_fork_from_an_earlier_turn_says_that_effects_remain(sessions, store):
    talk(store, "s", "one", "two")
    assert "not undone" in sessions("fork", "s", "early", "--turn", "0")
    assert texts(store.load("early")) == ["one", "Re: one"]
    assert sessions("fork", "s", "all") == 'Forked "s" as "all": 2 turns, 4 messages.\n'
    assert 'forked from "s"' in sessions("show", "all")


@pytest.mark.parametrize(
    ("name", "start"), [("x.md", "# Session"), ("x.JSON", "[\n"), ("x.jsonl", '{"format"')]
)
def test_export_takes_its_format_from_the_name_of_the_file(sessions, store, tmp_path, name, start):
    talk(store, "s", "one")
    sessions("export", "s", "-o", name)
    assert (tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize("format", ["openai", "harness"])
def test_an_export_can_be_piped_into_import(sessions, store, format):
    original = talk(store, "s", "one\x85\r\n")
    output = sessions("import", "-", "copy", input=sessions("export", "s", "--format", format))
    assert output == 'Imported "copy": 1 turn, 2 messages.\n'
    assert texts(store.load("copy")) == texts(original)


def test_import_reports_repairs_and_refusals(sessions, tmp_path):
    (tmp_path / "log.json").write_text('[{"role": "tool", "content": "42"}]')
    assert "  results without a call kept as notes: 1" in sessions("import", "log.json")
    assert 'already a session "log"' in sessions("import", "log.json", code=1)
    assert "Nothing was imported" in sessions("import", "-", input="Hello", code=2)


def test_check_finds_damage_and_its_advice_works(sessions, store):
    talk(store, "good", "one")
    talk(store, "bad", "one", "two", "three")
    assert "2 of 2 sessions sound" in sessions("check")
    damage(store, "bad")
    assert "1 of 2 sessions sound" in sessions("check", code=1)
    assert "is sound" in sessions("check", "good")
    advice = sessions("check", "bad", code=1).splitlines()[-1].split()
    assert "Lost, as unreadable: line 5." in sessions(*advice[2:])
    assert texts(store.load("bad-salvaged"))[-2:] == ["three", "Re: three"]
    assert "Name the session" in sessions("check", "--salvage", "x", code=2)


def test_rm_removes_nothing_if_a_name_is_wrong(sessions, store):
    talk(store, "a", "one")
    assert 'no session "b"' in sessions("rm", "a", "b", code=1)
    with store.open("a"):
        assert "is open in process" in sessions("rm", "a", code=1)
    assert sessions("rm", "a", "a") == 'Removed "a".\n'
    assert not store.list()
