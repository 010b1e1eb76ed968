"""How to reach an MCP server."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from harness.core.errors import ConfigError


@dataclass(frozen=True)
class McpServer:
    """A program to start (`command`), or an HTTP endpoint (`url`).

    Args:
        name: Goes before the names of its tools.
        env: The program gets these, and of our own variables only PATH, HOME and the like,
            and those for proxies and certificates.
        sse: Try the older SSE transport before streamable HTTP, and not after it.
        include_tools: Names or patterns of the only tools to offer, as the server names them.
        exclude_tools: Names or patterns of tools not to offer.
        timeout: Seconds for a call. None leaves it to the Runner.
        start_timeout: Seconds to start and list its tools.
        trust_hints: Believe the server when it says that a tool is read-only or idempotent.
    """

    name: str
    _: KW_ONLY
    command: str | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    include_tools: Sequence[str] | None = None
    exclude_tools: Sequence[str] = ()
    timeout: float | None = None
    start_timeout: float = 60
    trust_hints: bool = False

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise ConfigError(f'The MCP server "{self.name}" {problem}.')

    def offers(self, tool: str) -> bool:
        """Whether the lists of tools let this one through."""
        included = ["*"] if self.include_tools is None else self.include_tools
        return _matches(tool, included) and not _matches(tool, self.exclude_tools)

    def _problem(self) -> str | None:
        if not self.name.strip():
            return "needs a name"
        if bool(self.command) == bool(self.url):
            return 'needs either a "command" or a "url"'
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            return 'needs a "url" that starts with http:// or https://'
        for name in ("args", "include_tools", "exclude_tools"):
            if isinstance(getattr(self, name), str):
                return f'needs its "{name}" as a list'
        if not (self.start_timeout > 0 and (self.timeout is None or self.timeout > 0)):
            return "needs timeouts above 0"
        for name, value in self.headers.items():
            # Checked here, because the HTTP client's own error would quote the secret.
            if not re.fullmatch(r"([!-~]+([ \t]+[!-~]+)*)?", value):
                return f'needs its header "{name}" as one line of ASCII, with no space at an end'
        return None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)
