"""MCP files as other programs write them. The test server has a tool for each of its arguments."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from harness import ConfigError
from harness.tools import McpTools

BY_HAND = str(Path(__file__).parents[1] / "support/servers" / "mcp_by_hand.py")


def entry(*tools, **keys):
    return {"command": sys.executable, "args": [BY_HAND, *tools], **keys}


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def names(*files, **options):
    with McpTools(*files, **options) as tools:
        return [each.name for each in tools]


def started_with(file, *args, document=(), root=".", **keys):
    """The arguments, variables and folder that the server of such a file gets."""
    record = file.with_name("record")
    code = "import json, os, sys; json.dump([sys.argv[2:], dict(os.environ), os.getcwd()], "
    code += "open(sys.argv[1], 'w'))"
    server = {"command": sys.executable, "args": ["-c", code, str(record), *args], **keys}
    names(write(file, {"servers": {"s": server}, **dict(document)}), on_failure=print, root=root)
    return json.loads(record.read_text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_have_comments_trailing_commas_and_keys_of_other_programs(tmp_path, encoding):
    server = json.dumps(entry("a//b,]", 7, env=None, autoApprove=[], timeout=5000))
    text = f"""// Ours\r\n{{"mcpServers": {{ /* "x": 1,\n */ "//": "One", "//": "Two",
        "s": {server}, "off": {{"disabled": true}}, // The last
    }},}} // The end"""
    (path := tmp_path / "mcp.json").write_text(text, encoding)
    with McpTools(path) as tools:
        assert {each.name: each.timeout for each in tools} == {"s__a__b__": 5, "s__7": 5}


@pytest.mark.parametrize(
    "keys", [[], ["servers"], ["mcp", "servers"], ["projects", "/project", "mcpServers"]]
)
def test_the_servers_are_found_where_each_program_keeps_them(tmp_path, keys):
    document = {"s": entry("a")}
    for key in reversed(keys):
        document = {key: document}
    file = write(tmp_path / "mcp.json", document | {"$schema": "x", "inputs": []})
    assert names(file, root="/project") == ["s__a"]


def test_references_are_expanded_once(tmp_path, monkeypatch):
    for name, value in {"SET": "${x}", "EMPTY": "", "MCP_INPUT_API_KEY": "typed"}.items():
        monkeypatch.setenv(name, value)
    for name in ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    meanings = {
        "${SET} ${env:SET} $SET": "${x} ${x} $SET",
        "${UNSET:-${EMPTY:-${SET}/a}/b}": "${x}/a/b",
        "${SET:-${UNSET}}": "${x}",
        '${UNSET:-{"a": {}}}': '{"a": {}}',
        "${workspaceFolder}${/}${workspaceFolderBasename}": "/project/project",
        "${userHome}": str(Path.home()),
        "${CLAUDE_PLUGIN_ROOT} ${CLAUDE_PROJECT_DIR}": f"{tmp_path} /project",
        "${input:api-key} ${user_config.api_key} ${input:path}": "typed typed usual",
    }
    inputs = {"inputs": [{"id": "path", "default": "usual"}, {"id": "api-key", "default": "x"}]}
    args, _, _ = started_with(tmp_path / ".mcp.json", *meanings, document=inputs, root="/project")
    assert args == list(meanings.values())


def test_an_editors_file_starts_servers_in_its_project_with_the_env_file(tmp_path):
    write(tmp_path / ".env", 'export A="one two" # A note\r\nB=${A}!\r\nC=lost\r\n')
    keys = {"envFile": ".env", "env": {"C": True, "D": None, "E": 8}}
    args, env, cwd = started_with(tmp_path / ".vscode/mcp.json", "${workspaceFolder}", **keys)
    assert args == [cwd] == [str(tmp_path)]
    assert [env.get(name) for name in "ABCDE"] == ["one two", "one two!", "true", None, "8"]


def test_a_command_may_be_a_whole_line(tmp_path):
    server = {"command": shlex.join([sys.executable, BY_HAND, "a b"])}
    assert names(write(tmp_path / "mcp.json", {"s": server})) == ["s__a_b"]


def test_lists_of_tools_choose_what_is_offered(tmp_path):
    lists = {
        "include": {"includeTools": ["get_*"], "excludeTools": ["get_b"]},
        "tools": {"tools": ["put"]},
        "star": {"tools": ["*"], "disabledTools": ["get_a", "get_b"]},
        "none": {"tools": []},
        "notes": {"tools": [{"name": "other"}], "excludeTools": "get_a, put"},
    }
    servers = {name: entry("get_a", "get_b", "put", **keys) for name, keys in lists.items()}
    offered = names(write(tmp_path / "mcp.json", servers))
    assert offered == ["include__get_a", "tools__put", "star__put", "notes__get_b"]


def test_a_list_that_includes_no_tool_names_those_that_there_are(tmp_path):
    with pytest.raises(ConfigError, match=r"none of the tools.*It has: a, b"):
        names(write(tmp_path / "mcp.json", {"s": entry("a", "b", tools=["s__a"])}))


WRONG = {
    '{"command": "x"}, "NAME": {"command": "y"}': "given twice",
    '{"command": "x", "env": {"A": "1", "A": "2"}}': "env.A: .*given twice",
    "{}": 'either a "command" or a "url"',
    '{"command": "x", "args": "a b"}': "args: .*list",
    '{"command": "${UNSET}"}': "UNSET is not set",
    '{"command": "${UNSET:-${ALSO}}"}': "ALSO is not set",
    '{"command": "${input:my-key}"}': "variable MCP_INPUT_MY_KEY",
    '{"command": "${config:python.path}"}': "config:python.path. is not known",
    '{"command": "${A"}': 'has no "}"',
    '{"command": "' + "${A:-" * 999 + '"}': "nested over 20",
    '{"command": "x", "envFile": "absent"}': "envFile .*absent.*No such file",
    '{"type": "ws", "url": "ws://host.invalid"}': 'Use "stdio", "http" or "sse"',
    '{"url": "http://host.invalid", "headers": {"K": "a\\nb"}}': "one line",
}


@pytest.mark.parametrize("server", WRONG, ids=WRONG.values())
def test_a_wrong_server_is_refused_with_the_file_and_the_cause(tmp_path, server):
    with pytest.raises(ConfigError, match=f"mcp.json.*{WRONG[server]}"):
        McpTools(write(tmp_path / "mcp.json", f'{{"mcpServers": {{"NAME": {server}}}}}'))


def test_a_wrong_server_costs_only_itself(tmp_path):
    wrong = [f'"NAME": {each},'.replace("NAME", f"w{n}") for n, each in enumerate(WRONG)]
    file = write(
        tmp_path / "a.json", f'{{"servers": {{{"".join(wrong)} "s": {json.dumps(entry("a"))}}}}}'
    )
    same = write(tmp_path / "b.json", {"s": entry("a")})
    other = write(tmp_path / "c.json", {"s": entry("b")})
    lines = []
    assert names(file, same, other, on_failure=lines.append) == ["s__a"]
    assert len(lines) == len(WRONG) + 1 and "Two MCP servers" in lines[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": []}', "must have the form"),
        ('{"compilerOptions": {"strict": true}}', "must have the form"),
        ('// One\n// Two\n{"a": 1 "b": 2}', "not JSON.*line 3"),
        ("\n", "is empty"),
        ("[" * 100_000, "not JSON"),
        ("/* " * 1_000_000, "not JSON"),
        ('"' + '\\"' * 500_000, "not JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=f"mcp.json.*{cause}"):
        McpTools(write(tmp_path / "mcp.json", text), on_failure=print)
