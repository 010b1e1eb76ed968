"""The `${...}` references of an MCP file, as Claude Code, Cursor and VS Code write them.

A reference is either replaced or refused, and never reaches a server. `$NAME` is left as it is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

MAX_NESTING = 20

_VARIABLE = re.compile(r"(?:env:)?(\w+)")
_INPUT = re.compile(r"(?:input:|user_config\.)(.+)")


@dataclass(frozen=True)
class Variables:
    """What the references in one file stand for."""

    workspace: Path
    plugin: Path
    """The folder of the plugin that the file belongs to, if it belongs to one."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The defaults of the values that an editor would ask its user for."""
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)

    def expand(self, text: str) -> str:
        """Raises ValueError for a reference with no value. A value is never expanded again."""
        done, position = [], 0
        while (start := text.find("${", position)) >= 0:
            end = _closing_brace(text, start)
            done += [text[position:start], self._value(text[start + 2 : end])]
            position = end + 1
        return "".join(done) + text[position:]

    def _value(self, reference: str) -> str:
        name, has_default, default = reference.partition(":-")
        if asked := _INPUT.fullmatch(name):
            # With a prefix, so that an input called "path" or "user" doesn't get the system's.
            variable = "MCP_INPUT_" + re.sub(r"\W", "_", asked[1]).upper()
            value = self.environment.get(variable, self.inputs.get(asked[1]))
            problem = f"${{{name}}} has no value. Put it in the variable {variable}"
        elif name in (known := self._of_editors()):
            return known[name]
        elif named := _VARIABLE.fullmatch(name):
            value = self.environment.get(named[1], self._of_claude_code().get(named[1]))
            problem = f"the variable {named[1]} is not set. Set it, or write ${{{name}:-DEFAULT}}"
        else:
            raise ValueError(f"${{{name:.60}}} is not known here. Write its value, or ${{NAME}}")
        if has_default and not value:
            return self.expand(default)
        if value is None:
            raise ValueError(problem)
        return value

    def _of_editors(self) -> dict[str, str]:
        return {
            "workspaceFolder": str(self.workspace),
            "workspaceRoot": str(self.workspace),
            f"workspaceFolder:{self.workspace.name}": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "cwd": str(self.workspace),
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def _of_claude_code(self) -> dict[str, str]:
        return {"CLAUDE_PROJECT_DIR": str(self.workspace), "CLAUDE_PLUGIN_ROOT": str(self.plugin)}


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
        if depth > MAX_NESTING:
            raise ValueError(f"its references are nested over {MAX_NESTING} deep")
    raise ValueError('a "${" has no "}"')
