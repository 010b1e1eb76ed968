"""`--mcp` in the chat and in `harness run`."""

import json
import sys
from pathlib import Path

from tests.support.servers import Call

BY_HAND = str(Path(__file__).parents[1] / "support/servers" / "mcp_by_hand.py")


def file_of(path, *args):
    path.write_text(
        json.dumps({"mcpServers": {path.stem: {"command": sys.executable, "args": args}}})
    )
    return path


def test_run_has_the_tools_of_every_file(command, flags, server, sent, tmp_path):
    one, two = (file_of(tmp_path / name, BY_HAND, name[0]) for name in ("one.json", "two.json"))
    server.reply([Call("one__o"), Call("two__t")], "Done")
    servers = ["--mcp", one, "--mcp", two]
    assert command("run", *flags, *servers, "--no-approval", "Go").output == "Done\n"
    assert sent()[-2:] == ["ran o", "ran t"]


def test_a_servers_tool_asks_first(command, flags, server, tmp_path):
    server.reply(Call("one__o"))
    file = file_of(tmp_path / "one.json", BY_HAND, "o")
    assert command("run", *flags, "--mcp", file, "Go").exit_code == 3


def test_the_chat_goes_on_after_one_line_about_a_server_that_will_not_start(chat, tmp_path):
    file = file_of(tmp_path / "bad.json", "-c", "exit('No \\x1b[2Jtoken')")
    result = chat(["Hi"], "--mcp", file)
    (line,) = [line for line in result.stderr.splitlines() if "token" in line]
    assert line.startswith('The MCP server "bad" did not start') and "\x1b" not in line
    assert "You said: Hi" in result.stdout
    assert f"--mcp {file}" in result.stderr


def test_a_file_in_the_current_folder_is_not_read_unasked(chat, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (".mcp.json", "mcp.json"):
        file_of(tmp_path / name, BY_HAND, "a")
    chat(["Hi"])
    assert "__a" not in json.dumps(server.requests[-1])


def test_a_files_workspace_is_the_root_and_a_wrong_server_is_one_line(
    command, flags, server, tmp_path
):
    (root := tmp_path / "project").mkdir()
    good = file_of(tmp_path / "good.json", BY_HAND, "${workspaceFolderBasename}")
    bad = file_of(tmp_path / "bad.json", "${input:key}")
    server.reply("Done")
    result = command("run", *flags, "--root", root, "--mcp", bad, "--mcp", good, "Go")
    assert result.stdout == "Done\n" and "MCP_INPUT_KEY" in result.stderr
    assert "good__project" in json.dumps(server.requests[-1])
