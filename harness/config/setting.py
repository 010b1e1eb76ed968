"""One row of the table of settings: a setting's names, its rule, and its form as text."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, Final, NamedTuple

from harness.core.errors import ConfigError

from .validation import ValueRule

NONE: Final = "none"
"""The value that switches off what a session or the config file would supply."""


class Setting(NamedTuple):
    """How one setting is given: as a flag, and perhaps as a variable or in the config file."""

    name: str
    metavar: str | None
    """What stands for its value in the help. A switch has none."""
    help: str
    rule: ValueRule | None = None
    short_flag: str | None = None
    repeatable: bool = False
    has_variable: bool = False
    in_file: bool = False
    file_rule: ValueRule | None = None
    """In place of `rule`, where the file has it in another form than a flag, such as a list."""
    for_model: bool = False
    """It is an argument of `model_named`, so a connection may have its own."""
    remembered: bool = False
    """A session remembers it. That outranks the variable and the file, and only a flag beats it."""
    for_workflows: bool = False
    """`harness flow` takes it too, and a run keeps it."""
    is_cap: bool = False
    """It is a limit that "none" lifts."""
    printed: bool = True
    """It is part of the command that resumes a session."""
    from_text: Callable[[Any], Any] | None = None
    """Used in place of the rule. It raises ValueError with the words that follow "must be"."""
    to_texts: Callable[[Any], Iterable[str]] = lambda value: [str(value)]

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def variable(self) -> str | None:
        return f"HARNESS_{self.name.upper()}" if self.has_variable else None

    def in_environment(self) -> Any:
        """The value of its variable, or None if that is empty or unset."""
        if self.variable and (text := os.environ.get(self.variable)):
            return self.parse(text, self.variable)
        return None

    def allows(self, value: object) -> bool:
        return (self.is_cap and value == NONE) or not self.rule or self.rule.allows(value)

    def parse(self, text: Any, source: str) -> Any:
        """The value of what was typed. `source` is the flag or the variable, for the error."""
        if self.is_cap and text.strip().lower() == NONE:
            return NONE
        read = self.from_text or (self.rule and self.rule.parse)
        try:
            return read(text) if read else text
        except ValueError as error:
            or_none = f", or {NONE}" if self.is_cap else ""
            raise ConfigError(f"{source} must be {error}{or_none}.") from None

    def as_flags(self, value: Any) -> list[str]:
        """The words of a command line that give this value."""
        if self.metavar is None:
            return [self.flag] if value else []
        texts = () if value in (None, "") else self.to_texts(value)
        return [word for text in texts for word in (self.flag, text)]
