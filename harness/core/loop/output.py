"""Structured output: asking for an answer of a type, and sending back what is wrong with one."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harness.core.errors import ConfigError, OutputError, SessionCorruptError
from harness.core.records import digest, plain
from harness.core.schemas import explain, json_in, schema_checker
from harness.core.snapshot import RunSnapshot, Turn

from .output_types import has_validators, type_name, type_named
from .running_turn import RunningTurn

_ASK = "Give your final answer as JSON alone, valid against this JSON Schema:\n{}"
_CORRECTION = "output_correction"


class Output:
    """What a turn's answer must be: of a type that pydantic knows, or valid against a schema."""

    def __init__(self, kind: Any) -> None:
        is_schema = isinstance(kind, dict)
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(Any if is_schema else kind)
            self.schema = plain(kind if is_schema else self._adapter.json_schema())
        except (PydanticUserError, NameError, TypeError, SyntaxError) as error:
            raise ConfigError(
                f"{kind!r:.80} can't be an output. Pass a pydantic model, another type that JSON "
                "can express, or a JSON Schema."
            ) from error
        self._check = schema_checker(self.schema, "The output's schema") if is_schema else None
        self._type_name = None if is_schema else type_name(kind)
        self._has_accepted = False

    @classmethod
    def of_turn(cls, turn: RunningTurn, kind: Any) -> Output | None:
        """What the last turn asked for. Without the type, its stored schema does the checking,
        unless that would skip validators."""
        name = turn.snapshot.turns[-1].output_schema if turn.snapshot.turns else None
        if name is None:
            return None
        last = turn.snapshot.turns[-1]
        if kind is None and (found := cls._found_for(last)):
            return found
        if kind is None and last.output_has_validators:
            raise ConfigError(
                f"This turn's answer must pass the validators of {last.output_type}, which can't "
                "be found by name here. Resume from Python, and pass that type as output=."
            )
        # Pydantic would take stored text for the name of a type, and evaluate it as Python.
        if kind is None and not isinstance(kind := turn.snapshot.blobs.get(name), dict):
            raise SessionCorruptError(
                "The schema of the last turn's output is missing from the session. "
                "Resume with output=, or send a new message."
            )
        return cls(kind)

    @classmethod
    def _found_for(cls, turn: Turn) -> Output | None:
        """The turn's own type, if this process has a class of that name with that schema."""
        if kind := type_named(turn.output_type or ""):
            with suppress(ConfigError):
                if digest((found := cls(kind)).schema) == turn.output_schema:
                    return found
        return None

    @classmethod
    def restored_in(cls, snapshot: RunSnapshot) -> RunSnapshot:
        """A loaded snapshot with its `output` as an object again, if the type can be found."""
        if snapshot.output is None or snapshot.turns[-1].typed_answer:
            return snapshot
        found = cls._found_for(snapshot.turns[-1])
        return found.delivered(snapshot) if found else snapshot

    @cached_property
    def _request(self) -> str:
        return _ASK.format(json.dumps(self.schema, ensure_ascii=False))

    def ask(self, turn: RunningTurn) -> None:
        name = digest(self.schema)
        turn.update(blobs=turn.snapshot.blobs | {name: self.schema})
        turn.amend(
            output_schema=name,
            output_type=self._type_name,
            output_has_validators=has_validators(self._adapter.core_schema),
        )
        turn.tell_model("output_request", self._request)

    def accepts(self, turn: RunningTurn, retries: int) -> bool:
        """Whether the newest answer is valid. If not, the model is told why, or the turn ends."""
        try:
            value = self._parse(turn.transcript[-1].text)
        except ValueError as problem:
            if sum(each.kind == _CORRECTION for each in turn.messages) < retries:
                text = f"That answer is not valid: {problem}\n{self._request}"
                turn.tell_model(_CORRECTION, text)
            else:
                turn.end("invalid_output")
            return False
        turn.amend(typed_answer=(value,))
        self._has_accepted = True
        return True

    def allows(self, answer: str) -> bool:
        try:
            self._parse(answer)
        except ValueError:
            return False
        return True

    def delivered(self, snapshot: RunSnapshot) -> RunSnapshot:
        """The snapshot of an ended turn, with its answer as this type. Raises OutputError."""
        if self._has_accepted:
            return snapshot
        try:
            value = self._parse(snapshot.text)
        except ValueError as problem:
            raise OutputError(
                f"The model gave no valid output ({problem}). Describe the fields, simplify the "
                "type, or raise output_retries."
            ) from problem
        last = replace(snapshot.turns[-1], typed_answer=(value,))
        return snapshot.model_copy(update={"turns": (*snapshot.turns[:-1], last)})

    def _parse(self, answer: str) -> Any:
        try:
            value = self._adapter.validate_json(json_in(answer))
        except ValidationError as error:
            raise ValueError(explain(error)) from error
        return self._check(value) if self._check else value
