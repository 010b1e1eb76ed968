"""A real model on a real llama.cpp server, through each of the three APIs."""

import pytest

from harness import Runner, RunSnapshot, Tool
from harness.models import model_named

CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
# Nothing is at its root but a reference in a combinator, and llama.cpp has no grammar for the name.
AWKWARD = {
    "allOf": [{"$ref": "#/$defs/City"}],
    "$defs": {
        "City": CITY | {"properties": {"city": {"type": "string", "pattern": r"^(?=\S)\w+$"}}}
    },
}


@pytest.mark.parametrize(
    ("api", "schema"),
    [("compatible", CITY), ("responses", CITY), ("anthropic", CITY), ("compatible", AWKWARD)],
    ids=["chat completions", "responses", "anthropic", "an awkward schema"],
)
def test_the_model_calls_a_tool_and_answers_from_its_result(llama, api, schema):
    asked = []

    def weather(city):
        asked.append(city)
        return "Sunny, 21 C"

    tool = Tool.from_schema("get_weather", "Current weather in a city.", schema, weather)
    options = {"api_key": llama.api_key, "temperature": 0, "max_output_tokens": 60}
    model = model_named(f"{api}/granite", base_url=llama.base_url, **options)
    with Runner(model, tools=[tool], max_retries=0) as runner:
        snapshot = runner.run_turn_sync(RunSnapshot(), "What is the weather in Paris?")
    assert (asked, "21" in snapshot.text) == (["Paris"], True)
    assert not snapshot.usage.estimated
