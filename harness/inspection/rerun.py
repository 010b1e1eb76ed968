"""Sending one stored request again, to see what another model or other instructions make of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypedDict, Unpack

from harness.core.errors import ModelError
from harness.core.events import Event
from harness.core.loop.retries import wait_to_retry
from harness.core.messages import INSTRUCTIONS, Message
from harness.core.model import IDENTITY_SETTINGS, MinimalModel, Model, Prompt, Reply, with_defaults
from harness.core.records import plain
from harness.core.snapshot import RunSnapshot
from harness.core.threads import in_own_thread, run_sync
from harness.core.usage import Usage, with_cost
from harness.models.registry import model_named
from harness.models.request_settings import settings_for

from .recorded_requests import recorded_prompt, recorded_reply, request_index

MAX_RETRIES = 2


@dataclass(frozen=True)
class RerunReply:
    """What one model said to the request."""

    model: str
    message: Message | None
    """None if the recorded request failed, or its reply was not stored."""
    usage: Usage | None

    def to_json(self) -> dict[str, Any]:
        return {name: plain(value) for name, value in vars(self).items()}


@dataclass(frozen=True)
class Rerun:
    """A stored request's reply, and the one that it got when it was sent again."""

    request: int
    recorded: RerunReply
    new: RerunReply
    finish: str
    """Why the new reply ended: "stop", "length" or "content_filter"."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"recorded": self.recorded.to_json(), "new": self.new.to_json()}


class RerunOptions(TypedDict, total=False):
    """The options of `rerun` and `rerun_sync`."""

    instructions: str | None
    """In place of the request's leading system message. With "", it has none."""
    settings: Mapping[str, Any] | None
    """Settings to change, such as "temperature"."""


async def rerun(
    snapshot: RunSnapshot, k: int, model: MinimalModel | str, **options: Unpack[RerunOptions]
) -> Rerun:
    """Send request `k` to the model. No call in its reply is run, and nothing is stored.

    The model is never taken from the session, which anyone may have written.
    """
    k = request_index(snapshot, k)
    if not isinstance(model, str):
        return await _rerun(snapshot, k, with_defaults(model), **options)
    made = await in_own_thread(lambda: model_named(model))
    try:
        return await _rerun(snapshot, k, made, **options)
    finally:
        await made.aclose()


def rerun_sync(
    snapshot: RunSnapshot, k: int, model: MinimalModel | str, **options: Unpack[RerunOptions]
) -> Rerun:
    return run_sync(rerun(snapshot, k, model, **options))


async def _rerun(
    snapshot: RunSnapshot,
    k: int,
    model: Model,
    instructions: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Rerun:
    request, prompt = snapshot.requests[k], recorded_prompt(snapshot, k)
    prompt = replace(prompt, settings={**_settings(model, prompt.settings), **(settings or {})})
    if instructions is not None:
        prompt = replace(prompt, messages=_led_by(instructions, prompt.messages))
    reply = await _ask(model, prompt)
    return Rerun(
        k,
        RerunReply(request.model, recorded_reply(snapshot, k), request.usage),
        RerunReply(model.name, reply.message, reply.usage and with_cost(reply.usage, model)),
        reply.finish,
    )


def _settings(model: Model, recorded: Mapping[str, Any]) -> Mapping[str, Any]:
    """All that are on record for the same model, and for another those that any model takes."""
    own = model.settings
    is_same = all(recorded.get(key) == own.get(key) for key in IDENTITY_SETTINGS)
    # LiteLLM's fields can name an address, to which a stored session must not send the user's key.
    if is_same and own.get("provider") != "litellm":
        return recorded
    others = {key: value for key, value in recorded.items() if key != "api"}  # One server's wish.
    return settings_for(own, others | {"provider": "another"})


def _led_by(instructions: str, messages: Sequence[Message]) -> tuple[Message, ...]:
    lead = [Message("system", instructions, kind=INSTRUCTIONS)] if instructions.strip() else []
    has_lead = bool(messages) and messages[0].is_instruction
    return (*lead, *messages[has_lead:])


async def _ask(model: Model, prompt: Prompt) -> Reply:
    async def ignore(event: Event) -> None:
        return

    for retries in count():
        try:
            return await model.reply(prompt, ignore)
        except ModelError as error:
            await wait_to_retry(error, retries, MAX_RETRIES, ignore)
    raise AssertionError
