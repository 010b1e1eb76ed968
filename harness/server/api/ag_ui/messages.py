"""Messages from and to the protocol's form, and the ids that a client knows stored ones by."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ag_ui import core as ag

from harness.core.errors import ConfigError
from harness.core.files import File
from harness.core.messages import REJECTED, Image, Message
from harness.core.records import well_formed
from harness.core.snapshot import RunSnapshot

from ..bodies import MAX_FILES, NewFile

OWN_ID = "harness:stored:"
"""Begins the id of each message that no client named. No client would choose it by chance."""


def id_at(position: int | None) -> str:
    return f"{OWN_ID}{position}"


def stored_messages(snapshot: RunSnapshot) -> list[ag.Message]:
    """The conversation without its instructions. A turn's key is the id of its first message."""
    first = snapshot.turns[0].start if snapshot.turns else None
    shown = [*_shown(snapshot.transcript[:first], None)]
    for index, turn in enumerate(snapshot.turns):
        shown += _shown(snapshot.messages_of(index), turn.key)
        if turn.stop_reason == "tool":  # A tool's EndTurn is the answer, and no reply holds it.
            id = f"{OWN_ID}answer-{index}"
            shown.append(ag.AssistantMessage(id=id, content=snapshot.answer(index)))
    return shown


def read_content(contents: Iterable[str | list[ag.ContentPart]]) -> Message:
    """One user message that holds all of this. A large PDF takes a while."""
    texts: list[str] = []
    images: list[Image] = []
    files: list[File] = []
    for content in contents:
        for part in [ag.TextPart(text=content)] if isinstance(content, str) else content:
            if len(images) + len(files) >= MAX_FILES and not isinstance(part, ag.TextPart):
                raise ConfigError(f"A message may have {MAX_FILES} files. Send fewer.")
            match part:
                case ag.TextPart(text=text):
                    texts.append(text)
                case ag.ImagePart(source=ag.UrlSource(value=url)) if url.startswith("https://"):
                    images.append(Image(well_formed(url)))
                case ag.ImagePart(source=ag.DataSource()) | ag.DocumentPart(source=ag.DataSource()):
                    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else ""
                    files.append(NewFile(name=str(name or "file"), data=part.source.value).read())
                case _:
                    raise ConfigError(
                        f"This {part.type} can't be read. Send text, a picture's https URL, or "
                        "the data of a picture, a PDF or a text file."
                    )
    return Message.user("\n\n".join(texts), images=images, files=files)


def _shown(messages: Iterable[Message], key: str | None) -> Iterator[ag.Message]:
    for message in messages:
        id = id_at(message.position)
        if message.is_instruction or message.injected or message.kind == REJECTED:
            continue
        if message.role == "user":
            yield ag.UserMessage(id=key or id, content=_content_of(message))
            key = None
        elif message.role == "tool":
            yield ag.ToolMessage(
                id=id,
                tool_call_id=message.tool_call_id or "",
                content=message.text,
                error=message.outcome if message.outcome in ("error", "denied") else None,
            )
        else:
            calls = [
                ag.ToolCall(id=c.id, function=ag.FunctionCall(name=c.name, arguments=c.arguments))
                for c in message.tool_calls
            ]
            yield ag.AssistantMessage(id=id, content=message.text, tool_calls=calls or None)


def _content_of(message: Message) -> str | list[ag.ContentPart]:
    if not (message.images or message.files):
        return message.text
    return [
        ag.TextPart(text=message.text),
        *(ag.ImagePart(source=_source_of(image.url)) for image in message.images),
        *(
            ag.DocumentPart(source=_source_of(file.url), metadata={"filename": file.name})
            for file in message.files
        ),
    ]


def _source_of(url: str) -> ag.DataSource | ag.UrlSource:
    head, is_data, data = url.partition(";base64,")
    if is_data and head.startswith("data:"):
        return ag.DataSource(value=data, mime_type=head.removeprefix("data:"))
    return ag.UrlSource(value=url)
