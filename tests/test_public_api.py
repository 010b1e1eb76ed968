"""What the docs show is public. These tests read the docs, and look for each thing in the code.

So a name, keyword, flag or route can't go while a page shows it, and all else is free to change.
"""

import ast
import builtins
import inspect
import re
import shlex
from collections import defaultdict
from functools import cache
from importlib import import_module

from harness import Runner
from harness.server import create_app
from harness.testing import ScriptedModel
from harness.tools import Toolkit, file_tools, recall, shell_tool, web_tools
from harness_cli.chat.commands import COMMANDS
from tests.support import api_reference
from tests.support.command_reference import REFERENCE, command_reference, commands, path_of
from tests.support.doc_pages import DOCS, README, ROOT, blocks_in, code_spans, python_blocks
from tests.support.public_names import (
    MODULES,
    exported_classes,
    exports,
    keywords_of,
    members_of,
    types_mentioned_by,
)

MANUAL = [README, *(page for page in DOCS if page.parent.name in ("guides", "reference"))]
MANUAL = [page for page in MANUAL if page != api_reference.REFERENCE]

# The docs call an object of these classes by one name throughout.
RECEIVERS = {
    "assistant": ["Assistant"],
    "ctx": ["Context", "ToolContext"],
    "host": ["Host"],
    "runner": ["Runner"],
    "runs": ["Runs"],
    "session": ["Session"],
    "snapshot": ["RunSnapshot"],
}

# These look like our names, flags or commands, but are files, labels, or parts of other programs.
NOT_OURS = {
    *("Annotated", "CancelledError", "EventSource", "Makefile", "Origin", "U1"),
    *("atomic", "basicConfig", "--include", "--timeout-graceful-shutdown", "--tokens"),
    *(".bin", ".gguf", ".gitignore", ".mcp", ".netrc", ".venv", ".yml"),
    *("/bin", "/etc", "/sbin", "/tmp", "/usr"),
    *("harness.cost", "harness.refused", "harness.tools.mcp_link"),
}


@cache
def spans():
    return sorted({span for page in MANUAL for span in code_spans(page)})


def shown(pattern):
    """The matches of the pattern at the start of a code span. There must be some."""
    found = [match for span in spans() if (match := re.match(pattern, span))]
    assert found
    return [match for match in found if match[1] not in NOT_OURS]


@cache
def programs():
    sources = [block.content for page in MANUAL for block in python_blocks(page)]
    sources += [path.read_text("utf-8") for path in ROOT.glob("docs/examples/*.py")]
    return [ast.parse(source) for source in sources]


def nodes_in_programs(*kinds):
    return [node for each in programs() for node in ast.walk(each) if isinstance(node, kinds)]


def defined_in_programs():
    kinds = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    return {node.name for node in nodes_in_programs(*kinds)}


@cache
def callables():
    """By name: the exported functions and classes, and the methods of those classes."""
    found = defaultdict(list)
    for name, value in exports():
        found[name].append(value)
    for cls in exported_classes():
        for name in members_of(cls):
            found[name].append(getattr(cls, name, None))
    return found


def all_keywords():
    return {name for each in callables().values() for value in each for name in keywords_of(value)}


def test_what_the_docs_import_is_exported_by_a_public_module():
    imported = {
        (node.module, alias.name)
        for node in nodes_in_programs(ast.ImportFrom)
        for alias in node.names
        if node.module.partition(".")[0] == "harness"
    }
    dotted = shown(r"((harness(?:\.[a-z_]+)*)\.(\w+))(?:\(|$)")
    imported |= {(match[2], match[3]) for match in dotted if match[2] in MODULES}
    missing = [
        f"{module}.{name}"
        for module, name in imported
        if f"{module}.{name}" not in MODULES
        if module not in MODULES or name not in import_module(module).__all__
    ]
    assert not missing


def test_the_classes_that_the_docs_name_are_exported():
    known = {*dict(exports()), *vars(builtins), *defined_in_programs()}
    missing = sorted(
        {match[1] for match in shown(r"((?:[A-Z][a-z0-9]+)+)(?:[(\[]|\.\w|$)")} - known
    )
    assert not missing


def test_the_members_that_the_docs_name_exist():
    classes = {name: [cls] for name, cls in exports() if inspect.isclass(cls)}
    classes |= {name: [classes[each][0] for each in kinds] for name, kinds in RECEIVERS.items()}
    classes[""] = exported_classes()
    missing = [
        match[0]
        for match in shown(r"((\w*)\.([a-z]\w*))(?:[(\[.]|$)")
        if match[2] in classes
        if not any(match[3] in members_of(cls) for cls in classes[match[2]])
    ]
    assert not missing


def test_the_calls_that_the_docs_show_take_the_keywords_shown(tmp_path):
    built_in = [*file_tools(tmp_path), *web_tools("duckduckgo"), shell_tool(tmp_path), recall]
    built_in += Toolkit(tmp_path, ["memory"]).tools
    tools = {tool.name: tool.parameters["properties"].keys() for tool in built_in}
    # A function that the reader supplies is shown under the name of its parameter.
    others = {*vars(builtins), *defined_in_programs(), *all_keywords()}
    wrong = []
    for match in shown(r"(?:\w*\.)*(\w+)\((.*)\)"):
        name, arguments = match[1], re.sub(r'"[^"]*"|\(.*?\)', "", match[2])
        keywords = set(re.findall(r"(\w+)=", arguments))
        fits = [keywords <= each or "**" in each for each in map(keywords_of, callables()[name])]
        if name in tools:
            fits.append(set(re.findall(r"(?:^|, )([a-z_]+)", arguments)) <= tools[name])
        if not (any(fits) if fits else name in others | NOT_OURS):
            wrong.append(match[0])
    assert not wrong


def test_the_keywords_that_the_docs_name_are_taken_by_something():
    missing = sorted({match[1] for match in shown(r"([a-z_]+)=")} - all_keywords())
    assert not missing


def test_every_type_in_a_public_signature_can_be_imported_from_a_public_module():
    words = {word for span in spans() for word in re.findall(r"\w+", span)}
    words |= {node.attr for node in nodes_in_programs(ast.Attribute)}
    exported, missing = exported_classes(), defaultdict(set)
    for name, value in exports():
        members = members_of(value) & words if inspect.isclass(value) else ()
        for cls in types_mentioned_by(value, members):
            if cls not in exported:
                missing[f"{cls.__module__}.{cls.__name__}"].add(name)
    assert not missing, "Export each of these types. The names beside it mention it."


def flags_by_command():
    return {
        path_of(context): {
            flag for each in context.command.get_params(context) for flag in each.opts
        }
        for context in commands()
    }


def test_the_flags_that_the_docs_name_exist():
    flags = set().union(*flags_by_command().values())
    missing = sorted({match[1] for match in shown(r"(--[a-z][a-z-]*)")} - flags)
    assert not missing


def test_the_command_lines_in_the_docs_use_commands_and_flags_that_exist():
    scripts = [block.content for page in MANUAL for block in blocks_in(page, "sh|bash|console")]
    lines = [line for each in scripts for line in each.replace("\\\n", " ").splitlines()]
    flags, wrong = flags_by_command(), []
    for line in [*lines, *spans()]:
        if match := re.search(
            r'(?:^|\| |=\S+ )(harness(?: (?:"[^"]*"|[^\s|#;&>]+))*)(?: |$)', line
        ):
            command, *words = shlex.split(match[1].replace("'", ""))
            while words and f"{command} {words[0]}" in flags:
                command += f" {words.pop(0)}"
            is_group = any(each.startswith(f"{command} ") for each in flags)
            used = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
            if used - flags[command] or (is_group and words and words[0].isalpha()):
                wrong.append(line)
    assert not wrong


def test_the_chat_commands_that_the_docs_name_exist():
    usages = {each.usage.split()[0] for each in COMMANDS.values()}
    missing = sorted({match[1] for match in shown(r"(/[a-z]+)(?: |$)")} - usages)
    assert not missing


def test_the_routes_that_the_docs_name_exist(store):
    paths = create_app(Runner(ScriptedModel()), store).openapi()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    missing = [
        match[0]
        for match in shown(r"(GET|POST|PUT|PATCH|DELETE) (/[^\s?]*)")
        # The page on the server leaves out the prefix that all routes of sessions share.
        if not {(match[1], match[2]), (match[1], f"/api/sessions{match[2]}".rstrip("/"))} & routes
    ]
    assert not missing


def test_the_command_reference_is_what_help_prints():
    update = "Run: python -m tests.support.command_reference"
    assert REFERENCE.read_text("utf-8") == command_reference(), update


def test_the_python_reference_is_what_the_docstrings_say():
    update = "Run: python -m tests.support.api_reference"
    assert api_reference.REFERENCE.read_text("utf-8") == api_reference.api_reference(), update
