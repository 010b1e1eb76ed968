"""A session in a form to take away: Markdown, OpenAI's messages, or its own journal."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from harness.core.errors import ConfigError
from harness.core.loop.call_results import closing_result
from harness.core.messages import REJECTED, Image, Message
from harness.core.openai_format import encode_message
from harness.core.snapshot import RunSnapshot
from harness.core.transcript import Transcript
from harness.sessions.durable_files import open_journal
from harness.sessions.journal.journal import Journal
from harness.sessions.store import JournalStore

ExportFormat = Literal["markdown", "openai", "harness"]

_BY_SUFFIX: dict[str, ExportFormat] = {".json": "openai", ".jsonl": "harness"}


def to_openai(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """The messages in OpenAI's chat format, with results in the order of their calls."""
    return [encode_message(message) for message in Transcript.of(messages).in_call_order()]


def export_format_for(path: str) -> ExportFormat:
    """The format that a file's name calls for."""
    return _BY_SUFFIX.get(Path(path).suffix.lower(), "markdown")


def export_session(store: JournalStore, id: str, format: ExportFormat) -> bytes:
    """The session as the content of a file in that format."""
    lines = [*store.read_journal(id)]
    snapshot = Journal.read(id, lines).snapshot
    if format == "harness":
        return b"".join(lines)
    if format == "markdown":
        return ("\n\n".join(_markdown(id, snapshot)) + "\n").encode()
    closing = (closing_result(call, snapshot) for call in snapshot.open_calls)
    messages = to_openai([*snapshot.transcript, *closing])
    return (json.dumps(messages, ensure_ascii=False, indent=2) + "\n").encode()


def write_private_file(path: Path, data: bytes) -> None:
    """Write a new file that only its owner can read."""
    try:
        file = open_journal(path, "xb")
        try:
            with file:
                file.write(data)
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise ConfigError(
            f"{path} can't be written: {error.strerror}. Choose another path."
        ) from error


def speaker_label(message: Message) -> str:
    """Who wrote a message and what became of it, in words that no message can choose."""
    who = "note" if message.injected else message.role.replace("tool", "result")
    outcome = REJECTED if message.kind == REJECTED else message.outcome
    outcome = None if outcome == "ok" else outcome
    remarks = ", ".join(filter(None, [outcome, "interrupted" if message.interrupted else None]))
    return f"{who} ({remarks})" if remarks else who


def image_label(image: Image) -> str:
    """The image's URL, or only its media type if the URL holds the data."""
    return image.url.partition(",")[0] if image.url.startswith("data:") else image.url


def _markdown(id: str, snapshot: RunSnapshot) -> Iterator[str]:
    """Stored text stands only in fences and code spans, where it can't become markup."""
    for path, agent in snapshot.walk():
        heading = f"Sub-agent of call {_span('/'.join(path))}" if path else f"Session {_span(id)}"
        yield from (f"# {heading}", *_conversation(agent))


def _conversation(snapshot: RunSnapshot) -> Iterator[str]:
    numbers = {turn.start: number for number, turn in enumerate(snapshot.turns)}
    for index, message in enumerate(snapshot.transcript.in_call_order()):
        if index in numbers:
            yield f"## Turn {numbers[index]}"
        names = (_span(each) for each in (message.name, message.tool_call_id) if each)
        yield " ".join(["###", speaker_label(message).capitalize(), *names])
        if message.reasoning:
            yield from ("Reasoning:", _fenced(message.reasoning))
        if message.text:
            yield _fenced(message.text)
        if message.uncut:
            yield from ("Before it was cut to the size limit:", _fenced(message.uncut))
        for image in message.images:
            yield f"Image: {_span(image_label(image))}"
        for file in message.files:
            yield f"File: {_span(file.label)}"
        for call in message.tool_calls:
            yield from (f"Call {_span(call.name)} {_span(call.id)}", _fenced(call.arguments))
    if snapshot.status != "idle":
        yield f"The last turn is {snapshot.status.replace('_', ' ')}."


def _fenced(text: str) -> str:
    fence = _backticks(text, 3)
    return f"{fence}\n{text}\n{fence}"


def _span(text: str) -> str:
    ticks, text = _backticks(text, 1), " ".join(text.split()) or " "
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks(text: str, at_least: int) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max(at_least, max(map(len, re.findall("`+", text)), default=0) + 1)
