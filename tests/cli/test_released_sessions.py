"""Sessions that the command of release 0.1.0 stored, each left at another point, go on today."""

import shutil
from pathlib import Path

import pytest

FROZEN = Path(__file__).parent / "frozen" / "0.1.0"


@pytest.fixture(autouse=True)
def project(store, tmp_path, monkeypatch):
    """The sessions, and the files that they worked on."""
    shutil.copytree(FROZEN, store.dir, dirs_exist_ok=True)
    folder = tmp_path / "project"
    (folder / "drafts").mkdir(parents=True)
    (folder / "drafts" / "a.txt").write_text("a\n")
    (folder / "notes.txt").write_text("one\ntwo\n")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def go_on(command, flags):
    def go_on(*words, stdin=""):
        result = command(*words, *flags, "--root", ".", stdin=stdin)
        assert result.exit_code == 0, result.output

    return go_on


def test_an_edit_that_waited_is_made_once_approved(go_on, store, project):
    go_on("sessions", "approve", "edit", store.load("edit").pending[0].id)
    assert (project / "notes.txt").read_text() == "one\n2\n"


def test_a_rewrite_that_waited_has_the_model_read_the_file_again(go_on, store, sent):
    """That release didn't record which version of a file was read."""
    go_on("sessions", "approve", "write", store.load("write").pending[0].id)
    assert "Read it first" in sent()[-1]
    assert store.load("write").status == "idle"


def test_a_removal_that_waited_is_made_once_approved(go_on, store, project):
    go_on("sessions", "approve", "delete", store.load("delete").pending[0].id)
    assert not (project / "drafts").exists()


@pytest.mark.parametrize("id", ["write", "edit"])
def test_a_change_that_waited_is_not_made_over_a_later_edit(id, go_on, store, project):
    (project / "notes.txt").write_text("mine\ntwo\n")
    go_on("sessions", "approve", id, store.load(id).pending[0].id)
    assert (project / "notes.txt").read_text() == "mine\ntwo\n"


def test_a_killed_turn_is_finished_with_the_result_that_it_had(go_on, store, sent):
    go_on("--session", "killed", stdin="/resume\n")
    assert store.load("killed").status == "idle"
    assert "two" in sent()[-1]


def test_a_summary_is_still_sent_in_place_of_what_it_covers(go_on, sent):
    go_on("run", "--session", "compacted", "And now?")
    assert any("The code word is plum." in text for text in sent())
    assert "Noted. " * 300 not in sent()


def test_the_newest_of_two_system_prompts_is_still_sent(go_on, sent):
    go_on("run", "--session", "two-systems", "And now?")
    assert any("Speak French." in text for text in sent())


def test_a_loaded_skill_is_still_on(go_on, server):
    go_on("run", "--session", "skill", "And now?")
    assert "save_fact" in [tool["function"]["name"] for tool in server.requests[-1]["tools"]]
