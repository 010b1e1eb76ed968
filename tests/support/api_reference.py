"""The Python reference, which is the public names' signatures and docstrings. To rewrite it:

python -m tests.support.api_reference
"""

import ast
import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from inspect import ismodule
from itertools import pairwise
from pathlib import Path

from tests.support.public_names import MODULES

REFERENCE = Path(__file__).parents[2] / "docs/reference/python.md"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
WIDTH = 100
INTERNAL = ("memo", "forget", "unknown", "json_without")
"""What every stored record inherits, and no user needs."""


@cache
def tree_of(module):
    return ast.parse(Path(find_spec(module).origin).read_text(encoding="utf-8"))


def statements(body):
    """Each statement, with the docstring that follows it if it is an assignment."""
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.If):
            yield from statements(node.body)
        else:
            is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            yield node, after.value.value if is_text else ""


def name_of(node):
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    return getattr(node, "name", None)


def definition(module, name):
    """The module that defines a name of ours, the statement, and the text after it."""
    for node, note in reversed(list(statements(tree_of(module).body))):
        if name_of(node) == name:
            return module, node, note
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            source = resolve_name("." * node.level + (node.module or ""), find_spec(module).parent)
            if (alias.asname or alias.name) == name and source.startswith("harness"):
                return definition(source, alias.name)
    return None


def signature(node):
    parameters = re.sub(r"^(self|cls)(, /)?(, )?", "", ast.unparse(node.args))
    parameters = re.sub(r"(: [^=:]+?)=", r"\1 = ", parameters)
    returns = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__init__" else ""
    if "property" in "".join(map(ast.unparse, node.decorator_list)):
        return f"{node.name}:{returns.removeprefix(' ->')}"
    start = f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{node.name}("
    if len(line := f"{start}{parameters}){returns}") <= WIDTH:
        return line
    each = re.split(r", (?=\*|/|\w+: )", parameters)
    return start + "".join(f"\n    {one}," for one in each) + f"\n){returns}"


def assignment(node):
    text = ast.unparse(node)
    return text if len(text) <= WIDTH and "(" not in text else text.partition(" = ")[0]


def indented(text):
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())


def described(node, note):
    if isinstance(node, FUNCTIONS):
        heading, note = signature(node), ast.get_docstring(node) or ""
    else:
        heading, note = assignment(node), " ".join(note.split())
    return f"{heading}\n{indented(note)}".rstrip()


def members(module, node):
    """By name, with those of any base class that has no entry of its own."""
    found = {"__init__": ""}
    for base in reversed(node.bases):
        name = ast.unparse(base).partition("[")[0]
        if name not in exported() and (parent := definition(module, name)):
            found |= members(*parent[:2]) if isinstance(parent[1], ast.ClassDef) else {}
    for each, note in statements(node.body):
        name = name_of(each) or "_"
        is_public = name == "__init__" or not name.startswith(("_", "model_config"))
        is_setter = any(".setter" in ast.unparse(d) for d in getattr(each, "decorator_list", ()))
        if is_public and not (isinstance(each, ast.ClassDef) or is_setter or name in INTERNAL):
            found[name] = described(each, note)
    # A blocking twin takes what its async one does.
    for name in [name for name in found if f"{name}_sync" in found]:
        del found[f"{name}_sync"]
        found[name] += f"\n    Also as {name}_sync."
    return {name: text for name, text in found.items() if text}


def entry(module, name):
    source, node, note = definition(module, name)
    if isinstance(node, ast.ClassDef):
        bases = [each for each in map(ast.unparse, node.bases) if each in exported()]
        heading = f"class {name}" + (f"({', '.join(bases)})" if bases else "")
        parts = [ast.get_docstring(node) or "", "\n".join(members(source, node).values())]
        text = "\n".join([heading, indented("\n\n".join(filter(None, parts)))])
    else:
        text = described(node, note)
    return f"### {name}\n\n````text\n{text.rstrip()}\n````\n"


def names_in(module):
    loaded = import_module(module)
    names = (name for name in loaded.__all__ if not ismodule(getattr(loaded, name)))
    return sorted(names, key=str.lower)


@cache
def exported():
    """Each public name, with the first module that has it."""
    return {name: module for module in reversed(MODULES) for name in names_in(module)}


def api_reference():
    parts = [
        "# Python API\n\nGenerated from the docstrings. "
        "The [quick start](../guides/quickstart.md) shows how the parts fit.\n",
        " · ".join(f"[{each}](#{each.replace('.', '')})" for each in MODULES) + "\n",
    ]
    for module in MODULES:
        names = names_in(module)
        parts.append(f"## {module}\n\n{ast.get_docstring(tree_of(module))}\n")
        parts += (entry(module, name) for name in names if exported()[name] == module)
        if others := [name for name in names if exported()[name] != module]:
            parts.append(f"It also has {', '.join(f'[{n}](#{n.lower()})' for n in others)}.\n")
    return "\n".join(parts)


if __name__ == "__main__":
    REFERENCE.write_text(api_reference(), encoding="utf-8")
