"""Output as it comes, interruptions, redrawn lines, the model's timeout, and the background."""

import asyncio
import os
import select
import subprocess
import sys

import pytest

from harness import Assistant, Runner, RunSnapshot
from harness.testing import ScriptedModel, call
from harness.tools import BackgroundCommands, run_command, shell_tool

pytestmark = pytest.mark.anyio

SERVER = "exec 3>alive; echo up >&3; echo listening; read word <gate; echo $word; sleep 600"


@pytest.fixture
def alive(tmp_path):
    """Reads what a command writes to ./alive, and b"" once it has died. ./gate holds it up."""
    for name in ("alive", "gate"):
        os.mkfifo(tmp_path / name)
    end = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)

    async def read():
        await asyncio.to_thread(select.select, [end], [], [], 60)
        return os.read(end, 100)

    yield read
    os.close(end)


@pytest.fixture
async def background():
    async with BackgroundCommands() as commands:
        yield commands


async def turn(tools, *calls, snapshot=None, **options):
    runner = Runner(ScriptedModel([*calls, "Done"]), tools=tools, policy={"*": "allow"})
    return await runner.run_turn(snapshot or RunSnapshot(), "Go", **options)


def results(snapshot):
    return [each.text for each in snapshot.messages_of(-1) if each.role == "tool"]


async def test_output_is_reported_while_the_command_runs(tmp_path, alive):
    pieces = []

    def hear(event):
        if event.type == "tool_progress":
            pieces.append(event.text)
            if "".join(pieces) == "one\ntw":
                (tmp_path / "gate").write_text("o\n")

    command = r"printf 'one\ntw'; read rest <gate; echo $rest; exit 4"
    snapshot = await turn([shell_tool(tmp_path)], call("shell", command=command), on_event=hear)
    assert "".join(pieces) == "one\ntwo\n"
    assert results(snapshot) == ["one\ntwo\n[exit code 4]"]
    assert snapshot.transcript[2].details == {"exit_code": 4}


async def test_a_key_that_is_printed_in_pieces_is_masked_in_each(tmp_path, alive):
    body, pieces = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj", []
    (tmp_path / "start").write_text(f"first\n-----BEGIN PRIVATE KEY-----\n{body}\n")
    (tmp_path / "end").write_text(f"{body}\n-----END PRIVATE KEY-----\nlast\n")

    def hear(text):
        if not pieces:
            (tmp_path / "gate").write_text("\n")
        pieces.append(text)

    await run_command("cat start; read <gate; cat end", tmp_path, hear)
    assert "last" in pieces[-1] and body not in "".join(pieces)


async def test_an_interrupted_command_keeps_its_output_and_the_turn_still_stops(tmp_path, alive):
    saved, script = [], call("shell", command="echo 3 failed; echo up >alive; sleep 600")
    task = asyncio.create_task(turn([shell_tool(tmp_path)], script, checkpoint=saved.append))
    await alive()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    result = saved[-1].transcript[-1]
    assert result.text == "Error: 3 failed\n[interrupted, and killed before its end]"
    assert result.interrupted and saved[-1].status != "idle"


@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        (r"10%%\r50%%\r100%%\ndone\n", "100%\ndone\n[redrawn lines left out: 2]\n"),
        (r"\e[2K\ra 1\e[2K\ra 2\r\n", "a 2\r\n[redrawn lines left out: 1]\n"),
        (
            r"top\na 1\nb 1\n\e[2Aa 2\n\e[1Bend\n",
            "top\na 2\nb 1\nend\n[redrawn lines left out: 1]\n",
        ),
        (r"\e[31mred\e[0m \e]8;;x\alink\e]8;;\a |\b/\n", "red link /\n"),
        (r"one\r\ntwo\r\n", "one\r\ntwo\r\n"),
        (r"kept\r", "kept\n"),
    ],
)
async def test_only_the_last_version_of_a_redrawn_line_is_kept(tmp_path, printed, kept):
    assert await shell_tool(tmp_path)(f"printf '{printed}'") == f"{kept}[exit code 0]"


async def test_long_progress_bars_do_not_push_out_what_lies_between_them(tmp_path):
    bar = r"printf '\rstep %s of 20000' $(seq 20000); echo"
    result = await shell_tool(tmp_path)(f"{bar}; echo WARNING; {bar}")
    assert result.splitlines()[:3] == ["step 20000 of 20000", "WARNING", "step 20000 of 20000"]


@pytest.mark.parametrize(("asked", "given"), [(0.01, 0.01), (0.2, 0.2), (120_000, 0.3)])
async def test_the_model_sets_a_timeout_up_to_the_limit(tmp_path, asked, given):
    shell = shell_tool(tmp_path, timeout=0.1, max_timeout=0.3)
    snapshot = await turn([shell], call("shell", command="sleep 600", timeout=asked))
    assert f"timed out after {given} s" in results(snapshot)[0]


async def test_a_background_command_outlasts_its_turn_until_it_is_stopped(
    tmp_path, alive, background
):
    tools = [shell_tool(tmp_path, background=background), *background.tools]
    command = "exec 3>alive; echo listening; read word <gate; echo $word; echo up >&3; sleep 600"
    first = await turn(tools, call("shell", command=command, background=True))
    assert results(first)[0].endswith("[running in the background with id 1]")
    await asyncio.to_thread((tmp_path / "gate").write_text, "request\n")
    assert await alive() == b"up\n"
    second = await turn(
        tools, call("read_command", id=1), call("stop_command", id=1), snapshot=first
    )
    read, stopped = results(second)
    assert read.endswith("[still running]") and stopped.endswith("[stopped]")
    everything = results(first)[0] + read + stopped
    assert everything.count("listening\n") == everything.count("request\n") == 1
    assert await alive() == b""


async def test_reading_can_wait_for_a_background_command_to_end(tmp_path, alive, background):
    tools = [shell_tool(tmp_path, background=background), *background.tools]
    first = await turn(tools, call("shell", command="cat gate; exit 2", background=True))
    await asyncio.to_thread((tmp_path / "gate").write_text, "built\n")
    second = await turn(tools, call("read_command", id=1, wait=600), snapshot=first)
    assert results(second) == ["built\n[exit code 2]"]


async def test_another_session_or_a_later_program_cannot_reach_it(tmp_path, background):
    tools = [shell_tool(tmp_path, background=background), *background.tools]
    owner = await turn(tools, call("shell", command="sleep 600 &", background=True))
    assert "The ids are: none" in results(await turn(tools, call("stop_command", id=1)))[0]
    later = await turn(BackgroundCommands().tools, call("read_command", id=1), snapshot=owner)
    assert "Start it again" in results(later)[0]


async def test_closing_an_assistant_ends_its_background_commands(tmp_path, alive):
    model = ScriptedModel([call("shell", command=SERVER, background=True), "Done"])
    async with Assistant(model, tmp_path, skills="shell", policy={"shell": "allow"}) as assistant:
        await assistant.run("Serve")
        assert await alive() == b"up\n"
    assert await alive() == b""


async def test_a_command_ends_even_if_the_program_is_killed(tmp_path, alive):
    program = f"""
from harness import Assistant
from harness.testing import ScriptedModel, call
model = ScriptedModel([call("shell", command={SERVER!r}, background=True), "Done"])
Assistant(model, skills="shell", policy={{"shell": "allow"}}).run_sync("Serve")
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        assert await alive() == b"up\n"
        process.kill()
    assert await alive() == b""
