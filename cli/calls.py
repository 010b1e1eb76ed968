"""How a tool call and its result read on the screen."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .diffs import diff_lines
from .terminal import Line, Style, counted, one_line

if TYPE_CHECKING:
    from harness import Message, ToolCall

# What a call is about comes first, and needs no name.
_SUBJECTS = ("command", "pattern", "query", "url", "source", "destination", "path")
# The diff shows these.
_FILE_TEXTS = {"write_file": {"content"}, "edit_file": {"old_text", "new_text"}}
_COMMAND_TOOLS = ("shell", "read_command", "stop_command")
_CALL_WIDTH = 200
_VALUE_WIDTH = 40
_LINE_WIDTH = 200
_FIRST_LINES = 3
_LAST_LINES = 8
_DIFF_LINES = 30


def call_line(call: ToolCall) -> str:
    """As in "→ read_file src/app.py start_line=10"."""
    if not _is_readable(call):
        return f"→ {one_line(call.name)} (its arguments can't be read)"
    arguments = call.args
    subjects = [name for name in _SUBJECTS if name in arguments]
    subjects = subjects or [name for name in arguments if isinstance(arguments[name], str)][:1]
    unnamed = {*subjects, *_FILE_TEXTS.get(call.name, ())}
    words = [
        call.name,
        *(_plain(arguments[name]) for name in subjects),
        *(f"{k}={_short(v)}" for k, v in arguments.items() if k not in unnamed and v is not None),
    ]
    return f"→ {one_line(' '.join(words), _CALL_WIDTH)}"


def diff_of(result: Message) -> str:
    """What the call did to a file, if its tool kept that."""
    diff = (result.details or {}).get("diff")
    return diff if isinstance(diff, str) else ""


def result_lines(call: ToolCall | None, result: Message, *, with_diff: bool = True) -> list[Line]:
    """The few lines that stand under a call's line."""
    return _indented(_summary(call, result, with_diff))


def whole_call(call: ToolCall) -> list[Line]:
    """The call's line, and its arguments in full if that line leaves any of them out."""
    line = call_line(call)
    values = {name: _text(value) for name, value in call.args.items() if value is not None}
    hidden = [f"{name}: {text}" for name, text in values.items() if text not in line]
    hidden = hidden if _is_readable(call) else [call.arguments]
    return [Line(line, "cyan"), *(Line(each, "dim") for each in hidden)]


def whole_result(result: Message) -> list[Line]:
    lines = [Line(each) for each in _lines(result.uncut or result.text)]
    return [*lines, *diff_lines(diff_of(result))] if diff_of(result) else lines


def is_folded(call: ToolCall, result: Message) -> bool:
    """Whether `whole_result` has more to show than `result_lines`."""
    return any(_expand(result) in line.text for line in result_lines(call, result))


def _is_readable(call: ToolCall) -> bool:
    try:
        call.parse()
    except ValueError:
        return False
    return True


def _summary(call: ToolCall | None, result: Message, with_diff: bool) -> list[Line]:
    lines = _lines(result.uncut or result.text)
    style: Style = "dim" if result.outcome in ("ok", None) else "red"
    if result.outcome == "error" and call and not _is_readable(call):
        return [Line("It was not run, and the model is asked to send it again.", style)]
    if diff := diff_of(result):
        changes = list(diff_lines(diff, headings=False)) if with_diff else []
        return [Line(one_line(result.text), style), *_first(changes, _DIFF_LINES, result)]
    if result.name in _COMMAND_TOOLS and lines:
        return list(_end_of_command(lines, result))
    if result.name == "read_file" and style == "dim" and len(lines) > _FIRST_LINES:
        return [Line(f"{counted(len(lines), 'line')} {_expand(result)}", style)]
    pictures = [counted(len(result.images), "picture")] if result.images else []
    lines = [*lines, *pictures, *(file.label for file in result.files)] or ["(nothing)"]
    return _first([Line(each, style) for each in lines], _FIRST_LINES, result)


def _end_of_command(lines: list[str], result: Message) -> Iterator[Line]:
    *output, ending = lines
    if len(output) > _LAST_LINES + 1:
        yield Line(f"… {counted(len(output) - _LAST_LINES, 'line')} more {_expand(result)}", "dim")
        output = output[-_LAST_LINES:]
    yield from (_cut(Line(each), result) for each in output)
    failed = result.outcome != "ok" or (result.details or {}).get("exit_code")
    yield _cut(Line(ending, "red" if failed else "dim"), result)


def _first(lines: list[Line], count: int, result: Message) -> list[Line]:
    if len(lines) <= count + 1:  # Saying "1 line more" would save nothing.
        return [_cut(each, result) for each in lines]
    rest = Line(f"… {counted(len(lines) - count, 'line')} more {_expand(result)}", "dim")
    return [*(_cut(each, result) for each in lines[:count]), rest]


def _cut(line: Line, result: Message) -> Line:
    width = _LINE_WIDTH if result.outcome == "ok" else 3 * _LINE_WIDTH
    if len(line.text) <= width:
        return line
    return Line(f"{line.text[:width]}… {_expand(result)}", line.style)


def _expand(result: Message) -> str:
    return f"(/expand {result.position})"


def _indented(lines: list[Line]) -> list[Line]:
    """Behind the margin, a tool's text can't pass for the chat's own."""
    return [Line(f"  {' ' if n else '←'} {x.text}", x.style) for n, x in enumerate(lines)]


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").strip("\n").split("\n") if text.strip() else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(value: Any) -> str:
    return _text(value).strip().replace("\n", " ⏎ ")


def _short(value: Any) -> str:
    text = _plain(value)
    if isinstance(value, list | dict) and len(text) > _VALUE_WIDTH:
        return f"({counted(len(value), 'item' if isinstance(value, list) else 'field')})"
    text = one_line(text, _VALUE_WIDTH)
    return f'"{text}"' if isinstance(value, str) and (" " in text or not text) else text
