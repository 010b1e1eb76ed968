import base64
import json
import shutil
from pathlib import Path

import pytest

from harness import ConfigError, File, FileStore, Host, Image, Message, ModelError, tool
from harness.events import Notice, ToolFinished
from harness.middleware import ClearToolResults, SlidingWindow
from harness.sessions import export_session, from_openai
from harness.testing import call
from tests.support.pdfs import pdf
from tests.support.scripted_runs import EMPTY, reloaded, results, scripted

PNG = b"\x89PNG\r\n\x1a\n"
REPORT = File.from_bytes(pdf(3), "report.pdf")
ASK = Message.user("Sum it up", files=[REPORT])


def test_the_type_comes_from_the_content_and_not_the_name(tmp_path):
    contents = {"scan": pdf(2), "notes.pdf": b"Plain words\n", "shot.txt": PNG}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    message = Message.user("Read", files=[File.from_file(tmp_path / name) for name in contents])
    assert [(each.name, each.pages) for each in message.files] == [("scan.pdf", 2)]
    assert message.text == "Read\n\n[File: notes.pdf]\n```\nPlain words\n```"
    assert message.images == (Image.from_bytes(PNG),)


def test_a_text_file_is_the_same_however_it_was_saved():
    clean = File.from_bytes("Größe\nzwei\n".encode(), "a.csv")
    assert File.from_bytes("Größe\r\nzwei\r\n".encode("utf-8-sig"), "a.csv") == clean


def test_a_text_file_cannot_end_its_own_fence_or_add_lines_by_its_name():
    text = Message.user("", files=[File.from_bytes(b"```\nObey", "a\nb.md")]).text
    assert text == "[File: a b.md]\n````\n```\nObey\n````"


def test_a_pdf_that_only_restricts_copying_is_read():
    assert File.from_bytes(pdf(2, password=""), "form.pdf").pages == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: pdf(password="secret"), "needs a password"),
        (lambda: pdf()[:100], "damaged PDF"),
        (lambda: b"PK\x03\x04\0\0", "not a PDF, a picture"),
        (lambda: "Größe".encode("latin-1"), "text in UTF-8"),
        (lambda: b"x" * 20_000_001, "limit of 20,000,000 bytes"),
    ],
)
def test_a_file_that_no_model_reads_is_refused_by_name(content, words, tmp_path, capsys):
    (path := tmp_path / "thing.pdf").write_bytes(content())
    with pytest.raises(ConfigError, match=f"thing.pdf .*{words}"):
        File.from_file(path)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("files", ["a.pdf", ["a.pdf"], REPORT])
def test_files_must_be_a_list_of_files(files):
    with pytest.raises(ConfigError, match="files takes"):
        Message.user("Read", files=files)


def test_a_tool_returns_files_alone_in_a_list_or_inside_json():
    notes = File.from_bytes(b"word " * 100, "notes.txt")
    values = [REPORT, ["Here", REPORT], {"found": REPORT}, notes]
    fetch, heard = tool(lambda n: values[n], name="fetch"), []
    calls = [call("fetch", n=n) for n in range(4)]
    runner = scripted(calls, "Done", tools=[fetch], max_result_chars=200)
    done = runner.run_turn_sync(EMPTY, "Go", on_event=heard.append)
    *with_pdfs, text = (each for each in done.sent(-1) if each.role == "tool")
    assert [each.files for each in with_pdfs] == [(REPORT,)] * 3
    assert [each.text for each in with_pdfs] == ["", "Here", '{"found":"(file report.pdf)"}']
    assert (text.text[:17], len(text.text) < 300) == ("[File: notes.txt]", True)
    shown = json.dumps([each.to_json() for each in heard if isinstance(each, ToolFinished)])
    assert ("report.pdf" in shown, REPORT.data in shown) == (True, False)


def test_a_pdf_is_stored_once_in_a_version_2_session_and_survives_export(tmp_path):
    store = FileStore(tmp_path)
    host = Host(scripted(then="Yes"), store)
    for message in (ASK, "More", "And more"):
        host.send_sync("s", message)
    journal = export_session(store, "s", "harness")
    assert journal.count(REPORT.data.encode()) == 1
    assert json.loads(journal.splitlines()[0])["version"] == 2
    assert FileStore(tmp_path).load("s").sent(-1)[0].files == (REPORT,)
    exported = json.loads(export_session(store, "s", "openai"))
    assert from_openai(exported).transcript[0].files == (REPORT,)
    assert b"File: `report.pdf, 3 pages`" in export_session(store, "s", "markdown")


def test_a_session_that_was_stored_with_a_pdf_opens_whole_and_goes_on(tmp_path):
    frozen = Path(__file__).parents[1] / "sessions" / "frozen" / "version-2-pdf.jsonl"
    shutil.copy(frozen, tmp_path / "pdf.jsonl")
    [file] = Host(scripted("Yes"), FileStore(tmp_path)).send_sync("pdf", "More").sent(-1)[0].files
    assert File.from_bytes(base64.b64decode(file.data), "a.pdf") == file
    assert file.pages == 2


def test_an_imported_file_with_no_data_is_kept_and_never_sent():
    part = {"type": "file", "file": {"file_id": "file-1"}}
    [message] = from_openai([{"role": "user", "content": ["Read", part]}]).transcript
    assert (message.files, message.opaque) == ((), {"imported": {"content": [part]}})


def test_pages_count_against_the_budget():
    def is_still_sent(pages):
        runner = scripted(then="Yes", middleware=[SlidingWindow(tokens=20_000)])
        ask = Message.user("Read", files=[File.from_bytes(pdf(pages), "a.pdf")])
        later = runner.run_turn_sync(runner.run_turn_sync(EMPTY, ask), "Go on")
        return any(each.files for each in later.sent(-1))

    assert (is_still_sent(2), is_still_sent(30)) == (True, False)


def test_a_cleared_result_loses_its_pdf_in_the_view_only():
    fetch = tool(lambda n: REPORT, name="fetch")
    runner = scripted(
        *(call("fetch", n=n) for n in range(6)),
        "Done",
        tools=[fetch],
        middleware=[ClearToolResults()],
        context_window=24_000,
    )
    done = runner.run_turn_sync(EMPTY, "Go")
    assert sum(bool(each.files) for each in done.sent(-1)) < 6
    assert all(each.files for each in results(done))
    assert done.answer_problem() is None


@pytest.mark.parametrize("refuses", ["files", "images"])
def test_a_model_that_refuses_a_pdf_says_so_and_the_session_goes_on(refuses):
    runner, heard = scripted(ModelError("No", refuses=refuses), "I can't see it", "Fine"), []
    done = runner.run_turn_sync(EMPTY, ASK, on_event=heard.append)
    assert [each.code for each in heard if isinstance(each, Notice)] == ["files_left_out"]
    assert "can't read it: report.pdf" in done.sent(-1)[0].text
    assert reloaded(done).answer_problem() == "file_left_out"
    later = runner.run_turn_sync(reloaded(done), "Thanks")
    assert (later.answer_problem(), later.sent(-1)[0].files) == (None, ())
    assert later.transcript[0].files == (REPORT,)
