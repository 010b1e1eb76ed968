"""Tools' schemas as each provider is sent them."""

import copy
import json
import random
from typing import Any, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from harness import Runner, RunSnapshot, Tool, tool
from harness.core.model import Prompt
from harness.core.requests import ToolSpec
from harness.models import model_named
from harness.models.schemas.tools import sent_tools
from tests.support.servers import Call, ChatServer, dialects
from tests.support.servers.messages import MessagesServer
from tests.support.servers.responses import ResponsesServer
from tests.support.servers.tool_schemas import check_as_anthropic, check_as_gemini, check_as_openai

PROVIDERS = {
    "gpt-4.1": ChatServer,
    "responses/gpt-5": ResponsesServer,
    "anthropic/claude-sonnet-5-5": MessagesServer,
    "gemini/gemini-3-flash": dialects.GeminiServer,
    "ollama/qwen3": ChatServer,
}
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
ID_OR_TITLE = {
    "properties": {"id": NUMBER, "title": TEXT},
    "anyOf": [{"required": ["id"]}, {"required": ["title"]}],
}
SHAPES = [
    {"properties": {"kind": {"const": kind}, size: NUMBER}, "required": ["kind", size]}
    for kind, size in (("circle", "radius"), ("square", "side"))
]
# Each with arguments that it takes.
SCHEMAS = {
    "either": (ID_OR_TITLE, {"title": "a"}),
    "one_of": ({"oneOf": SHAPES}, {"kind": "square", "side": 2}),
    "all_of": ({"allOf": [ID_OR_TITLE, SHAPES[0]]}, {"id": 1, "kind": "circle", "radius": 2}),
    "root_ref": ({"$ref": "#/$defs/A", "$defs": {"A": ID_OR_TITLE}}, {"id": 1}),
    "itself": ({"properties": {"next": {"$ref": "#"}}}, {"next": {"next": {}}}),
    "sibling": ({"properties": {"a": TEXT, "b": {"$ref": "#/properties/a"}}}, {"b": "x"}),
    "dangling": ({"properties": {"a": {"$ref": "#/$defs/Gone"}}}, {}),
    "bare_array": ({"properties": {"a": {"type": ["array", "null"]}}}, {"a": ["x"]}),
    "letters": ({"properties": {"a": TEXT | {"pattern": r"^\d+$"}}}, {"a": "1"}),
    "odd_name": ({"properties": {"$filter": TEXT}, "required": ["$filter"]}, {"$filter": "x"}),
    "negated": ({"not": {"required": ["a"]}, "properties": {"b": True}}, {"b": 1}),
}


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


@tool
def typed(at: tuple[float, str], tree: Tree, level: Literal[1, 2], note: Any, of: int | None = 1):
    """Typed."""


TOOLS = [
    typed,
    *(Tool.from_schema(n, "Go.", s, lambda **_: "ran") for n, (s, _) in SCHEMAS.items()),
]


def sent(schema, model="gpt-4.1", provider="openai"):
    settings = {"provider": provider, "model": model}
    return sent_tools(Prompt([], (ToolSpec("t", "Do.", schema),), settings))[0]


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_provider_takes_every_tool_and_arguments_are_held_to_the_original(name):
    calls = [Call(each, arguments) for each, (_, arguments) in SCHEMAS.items()]
    wrong = [Call("either"), Call("one_of", {"kind": "circle", "side": 2})]
    with PROVIDERS[name]() as server:
        server.reply(calls + wrong, "Done")
        with Runner(model_named(name, base_url=server.url), tools=TOOLS) as runner:
            snapshot = runner.run_turn_sync(RunSnapshot(), "Go")
    assert not server.refusals
    failed = [each.name for each in snapshot.transcript if each.outcome == "error"]
    assert sorted(failed) == ["either", "one_of"]
    assert snapshot.requests[0].tools == tuple(each.spec for each in TOOLS)


@pytest.mark.parametrize("model", ["gpt-4.1", "claude-opus-5", "gemini-3-flash"])
@pytest.mark.parametrize("name", SCHEMAS)
def test_the_sent_form_takes_what_the_original_does(name, model):
    schema, arguments = SCHEMAS[name]
    Draft202012Validator(sent(schema, model).parameters).validate(arguments)


def test_an_ordinary_schema_is_sent_as_it_is():
    schema = {"type": "object", "properties": {"not": TEXT, "$ref": NUMBER | {"default": 1}}}
    assert json.dumps(sent(schema).parameters) == json.dumps(schema)


def test_a_tuple_keeps_its_places():
    at = sent(typed.spec.parameters).parameters["properties"]["at"]
    assert at["prefixItems"] == at["items"]["anyOf"] == [{"type": "number"}, TEXT]


def test_what_a_form_cannot_say_is_put_into_words():
    words = 'Do.\nGive one of these sets: kind="circle", radius; kind="square", side.'
    assert sent({"oneOf": SHAPES}).description == words
    assert '"$filter"' in sent(SCHEMAS["odd_name"][0], "claude-opus-5").description
    letters = sent({"properties": {"a": TEXT | {"pattern": r"\p{L}"}}}).parameters["properties"]
    assert letters == {"a": TEXT | {"description": r'{"pattern": "\\p{L}"}'}}
    level = sent(typed.spec.parameters, "gemini-3").parameters["properties"]["level"]
    assert level == NUMBER | {"description": '{"enum": [1, 2]}'}


def test_ollama_is_sent_references_written_out():
    parameters = sent(typed.spec.parameters, "qwen3", "ollama").parameters
    assert "$ref" not in json.dumps(parameters)
    assert parameters["properties"]["tree"]["properties"]["label"] == TEXT


def test_a_server_that_refuses_a_schema_gets_plain_ones_for_the_rest_of_the_session():
    class StrictGateway(ChatServer):
        def check_schema(self, name, schema):
            check_as_gemini(schema)

    events = []
    with StrictGateway() as server, Runner("alias", base_url=server.url, tools=TOOLS) as runner:
        snapshot = runner.run_turn_sync(RunSnapshot(), "Hi", on_event=events.append)
        snapshot = runner.run_turn_sync(snapshot, "More")
    assert [each.outcome for each in snapshot.requests] == ["error", "ok", "ok"]
    assert [each.code for each in events if each.type == "notice"] == ["tool_schema_refused"]


def test_references_that_double_at_each_level_are_written_out_only_so_far():
    levels = {
        f"L{n}": {"properties": {name: {"$ref": f"#/$defs/L{n + 1}"} for name in "ab"}}
        for n in range(200)
    }
    plain = sent({"$ref": "#/$defs/L0", "$defs": levels}, "gemini-3").parameters
    assert len(json.dumps(plain)) < 1_000_000


def random_schema(chance, depth):
    def inner():
        return random_schema(chance, depth - 1) if depth else chance.choice([True, False, TEXT])

    def several():
        return [inner() for _ in range(chance.randint(1, 3))]

    keywords = {
        "type": lambda: chance.choice(["object", "array", "string", ["array", "null", "object"]]),
        "properties": lambda: dict(zip(["a", "b c", "items"], several(), strict=False)),
        "required": lambda: chance.choice([["a"], ["b c", "z"], True]),
        "$ref": lambda: chance.choice(["#", "#/$defs/A", "#/properties/a", "#/anyOf/0", "x.json"]),
        "enum": lambda: chance.choice([["a", None], [1, "a"], [[1]]]),
        "const": lambda: chance.choice([None, "a", 1]),
        "description": lambda: chance.choice(["Words.", None]),
        "pattern": lambda: r"\p{L}",
        **dict.fromkeys(["items", "additionalProperties", "not"], inner),
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
    }
    return {key: keywords[key]() for key in chance.sample(list(keywords), chance.randint(0, 4))}


def test_any_schema_becomes_one_that_providers_take_and_is_left_unchanged():
    for seed in range(300):
        chance = random.Random(seed)
        schema = random_schema(chance, 3) | {"$defs": {"A": random_schema(chance, 2)}}
        original = copy.deepcopy(schema)
        check_as_openai(seed, sent(schema).parameters)
        check_as_anthropic(sent(schema, "claude-opus-5").parameters)
        check_as_gemini(sent(schema, "gemini-3").parameters)
        assert schema == original
