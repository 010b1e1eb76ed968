"""Histories from other programs. The samples are model-written, in the shapes of public files."""

import io
import json
import random
from datetime import UTC, datetime

import pytest

from harness import ConfigError, HarnessError
from harness.sessions import check_session, import_file
from tests.support.openai_messages import mutated
from tests.support.stored_conversations import talk

WHEN = "2026-01-02T03:04:05.000Z"
ARGUMENTS = {"path": "conf"}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(id):
    return {"type": "tool_use", "id": id, "name": "read", "input": ARGUMENTS}


def answer(id, content="port=8417", **rest):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **rest}


def claude(role, id, parent, *content, reply=None, **rest):
    message = {"role": role, "content": list(content), "id": reply}
    where = {"uuid": id, "parentUuid": parent, "cwd": "/app", "timestamp": WHEN}
    return {"type": role, "message": message, **where, **rest}


def codex(kind="response_item", **payload):
    return {"timestamp": WHEN, "type": kind, "payload": payload}


def codex_says(role, words):
    kind = "output_text" if role == "assistant" else "input_text"
    return codex(type="message", role=role, content=[text(words, kind)])


def pi(id, parent, **message):
    return {"type": "message", "id": id, "parentId": parent, "timestamp": WHEN, "message": message}


def chatgpt(*said, last=None):
    """Each is (id, parent, role, content, other fields)."""
    nodes = {"root": {"message": None, "parent": None}}
    for id, parent, role, content, *rest in said:
        content = {"content_type": "text", "parts": [content]} if type(content) is str else content
        message = {"author": {"role": role}, "content": content, "create_time": 1767323045.0}
        nodes[id] = {"parent": parent, "message": message | dict(*rest)}
    return {"title": "Ports", "mapping": dict(reversed(nodes.items())), "current_node": last}


ANTHROPIC = [
    {"role": "user", "content": "Port?"},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use("a")]},
    {"role": "user", "content": [answer("a", [text("port=8417")])]},
    {"role": "assistant", "content": [text("8417.")]},
]
CODEX = [
    codex("session_meta", id="x", cwd="/app", base_instructions={"text": "You are Codex."}),
    codex("event_msg", type="user_message", message="Port?"),
    codex_says("user", "Port?"),
    codex(type="reasoning", summary=[text("Hm.", "summary_text")], encrypted_content="x"),
    codex(type="function_call", name="read", arguments=json.dumps(ARGUMENTS), call_id="a"),
    codex(type="function_call_output", call_id="a", output="port=8417"),
    codex_says("assistant", "8417."),
]
ITEMS = [line["payload"] for line in CODEX[2:]]
PI_CALL = {"type": "toolCall", "id": "a|b", "name": "read", "arguments": ARGUMENTS}
PI = [
    {"type": "session", "version": 3, "id": "x", "cwd": "/app"},
    pi("1", None, role="user", content="Port?"),
    {"type": "model_change", "id": "2", "parentId": "1", "modelId": "m"},
    pi("3", "2", role="assistant", content=[{"type": "thinking", "thinking": "Hm."}, PI_CALL]),
    pi("4", "3", role="toolResult", toolCallId="a|b", content=[text("port=8417")]),
    pi("5", "4", role="assistant", content=[text("8417.")]),
]
CLAUDE = [
    {"type": "summary", "summary": "Finding a port", "leafUuid": "5"},
    claude("user", "1", None, text("Port?")),
    claude("assistant", "2", "1", {"type": "thinking", "thinking": "Hm."}, reply="m"),
    claude("assistant", "3", "2", use("a"), reply="m"),
    claude("user", "4", "3", answer("a")),
    claude("assistant", "5", "4", text("8417."), reply="n"),
]
CHATGPT = [
    ("0", "root", "system", ""),
    ("1", "0", "user", "Port?"),
    ("2", "1", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}),
    ("3", "2", "assistant", {"text": json.dumps(ARGUMENTS)}, {"recipient": "read"}),
    ("4", "3", "tool", {"content_type": "execution_output", "text": "port=8417"}),
    ("5", "4", "tool", {"content_type": "tether_browsing_display", "result": ""}),
    ("6", "5", "assistant", "8417."),
]
CALL_AS_TEXT = json.dumps({"name": "read", "arguments": ARGUMENTS})
SHAREGPT = [
    {"from": "human", "value": "Port?"},
    {"from": "function_call", "value": CALL_AS_TEXT, "reasoning": "Hm."},
    {"from": "observation", "value": "port=8417"},
    {"from": "GPT", "value": "8417."},
]


def valued(role, **parts):
    return {"role": role, "content": [{"type": kind, "value": v} for kind, v in parts.items()]}


SAMPLES = {
    "anthropic": [{"messages": ANTHROPIC}],
    "claude code": CLAUDE,
    "codex": CODEX,
    "early codex": [{"id": "x", "timestamp": WHEN}, {"record_type": "state"}, *ITEMS],
    "responses items": [ITEMS],
    "pi": PI,
    "pi 1": [{k: v for k, v in line.items() if k not in ("id", "parentId")} for line in PI],
    "chatgpt": [[chatgpt(*CHATGPT, last="6")]],
    "chatgpt with no current node": [chatgpt(*CHATGPT)],
    "sharegpt": [[{"id": "x", "conversations": SHAREGPT}]],
    "sharegpt with a think block": [
        SHAREGPT[0],
        {"from": "function_call", "value": f"<think>\nHm.\n</think>\n\n{CALL_AS_TEXT}"},
        *SHAREGPT[2:],
    ],
    "llama-factory": [
        valued("user", text="Port?"),
        valued("assistant", reasoning="Hm.", tool_call=CALL_AS_TEXT),
        valued("tool", text="port=8417"),
        valued("assistant", text="8417."),
    ],
}


def imported(store, *lines, id="chat"):
    data = "".join(json.dumps(line) + "\n" for line in lines).encode()
    [one] = import_file(store, io.BytesIO(data), "chat.jsonl", id)
    return one


def texts(one):
    return [message.text for message in one.snapshot.transcript]


@pytest.mark.parametrize("format", SAMPLES)
def test_each_format_keeps_text_reasoning_calls_and_results_and_goes_on(store, make_runner, format):
    imported(store, *SAMPLES[format])
    asked, reply, result, last = check_session(store, "chat").transcript
    assert (asked.role, asked.text, last.role, last.text) == ("user", "Port?", "assistant", "8417.")
    [call] = reply.tool_calls
    assert (call.name, call.args, reply.reasoning) == ("read", ARGUMENTS, "Hm.")
    assert (result.tool_call_id, result.text, result.outcome) == (call.id, "port=8417", "ok")
    assert talk(store, "chat", "Go on", runner=make_runner()).text == "You said: Go on"


@pytest.mark.parametrize("format", ["claude code", "codex", "pi", "chatgpt"])
def test_messages_keep_their_times(store, format):
    times = {each.time for each in imported(store, *SAMPLES[format]).snapshot.transcript}
    assert times == {datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)}


@pytest.mark.parametrize("system", ["In Norwegian.", [text("In Norwegian.")]])
def test_a_system_text_beside_the_messages_is_sent(store, make_runner, system):
    imported(store, {"system": system, "messages": ANTHROPIC})
    first = talk(store, "chat", "Go on", runner=make_runner()).sent(-1)[0]
    assert (first.role, first.text) == ("system", "In Norwegian.")


def test_a_failed_result_its_picture_and_the_users_words_after_it_are_kept(store):
    picture = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
    content = [answer("a", [text("No."), picture], is_error=True), text("Try again")]
    one = imported(store, [*ANTHROPIC[:2], {"role": "user", "content": content}])
    result, asked = one.snapshot.transcript[2:]
    assert (result.outcome, result.images[0].url) == ("error", "data:image/png;base64,AAAA")
    assert (asked.role, asked.text) == ("user", "Try again")


@pytest.mark.parametrize(
    "lines",
    [
        [*CLAUDE, claude("user", "6", "5", text("Old")), claude("user", "7", "5", text("New"))],
        [
            *PI,
            pi("6", "5", role="user", content="Old"),
            pi("7", "5", role="user", content="New"),
        ],
        [
            *CODEX,
            codex_says("user", "Old"),
            codex("event_msg", type="thread_rolled_back", num_turns=1),
            codex_says("user", "New"),
        ],
        [chatgpt(*CHATGPT, ("7", "6", "user", "New"), ("8", "6", "user", "Old"), last="7")],
    ],
)
def test_after_a_rewind_the_current_branch_is_kept_and_the_other_is_reported(store, lines):
    one = imported(store, *lines)
    assert texts(one)[3:] == ["8417.", "New"]
    assert one.repairs["messages on abandoned branches left out"] == 1


def test_claude_codes_parallel_calls_all_keep_their_results(store):
    one = imported(
        store,
        *CLAUDE[:4],
        claude("assistant", "b", "3", use("b"), reply="m"),
        claude("user", "rb", "b", answer("b", "second")),
        *CLAUDE[4:],
    )
    assert texts(one) == ["Port?", "", "second", "port=8417", "8417."]


@pytest.mark.parametrize(
    "lines",
    [
        [
            *CLAUDE,
            {"type": "system", "uuid": "6", "parentUuid": None, "logicalParentUuid": "5"},
            claude("user", "7", "6", text("So far"), isCompactSummary=True),
        ],
        [*CLAUDE, claude("user", "7", "lost", text("So far"), isMeta=True)],
        [*CODEX, codex("compacted", message="So far")],
        [*CODEX, codex_says("developer", "So far")],
        [*PI, {"type": "compaction", "id": "6", "parentId": "5", "summary": "So far"}],
    ],
)
def test_what_a_program_put_in_is_a_note_after_the_whole_history(store, lines):
    one = imported(store, *lines)
    assert texts(one) == ["Port?", "", "port=8417", "8417.", "So far"]
    assert one.snapshot.transcript[-1].injected
    assert len(one.snapshot.turns) == 1


def test_words_typed_during_a_claude_code_turn_are_kept_and_sub_agents_are_reported(store):
    typed = {"type": "queued_command", "prompt": "And the host?"}
    one = imported(
        store,
        *CLAUDE,
        {"type": "attachment", "uuid": "6", "parentUuid": "5", "attachment": typed},
        claude("user", "7", None, text("Search"), isSidechain=True),
    )
    assert texts(one)[3:] == ["8417.", "And the host?"]
    assert one.repairs["messages of sub-agents left out"] == 1


@pytest.mark.parametrize("tag", ["ide_opened_file", "ide_selection", "system-reminder"])
def test_what_claude_code_put_before_the_users_words_is_a_note_and_gives_no_title(store, tag):
    note = f"<{tag}>main.py</{tag}>"
    one = imported(store, claude("user", "1", None, text(note), text("Port?")), *CLAUDE[2:])
    assert texts(one)[:2] == [note, "Port?"]
    assert store.list()[0].title == "Port?"


def test_an_interruption_beside_a_result_begins_no_turn(store):
    stopped = claude("user", "4", "3", answer("a"), text("[Request interrupted by user]"))
    one = imported(store, *CLAUDE[:4], stopped)
    assert texts(one)[2:] == ["port=8417", "[Request interrupted by user]"]
    assert len(one.snapshot.turns) == 1


def test_a_claude_code_command_that_the_model_answered_begins_a_turn(store):
    def command(name):
        return text(f"<command-name>{name}</command-name>\n<command-args>a b</command-args>")

    one = imported(
        store,
        claude("user", "m", None, command("/model")),
        claude("user", "o", "m", text("<local-command-stdout>Set</local-command-stdout>")),
        claude("user", "r", "o", command("/review")),
        claude("user", "1", "r", text("Review the code."), isMeta=True),
        *CLAUDE[2:],
        claude("user", "6", "5", text("<task-notification>Done</task-notification>")),
    )
    assert (store.list()[0].title, len(one.snapshot.turns)) == ("/review a b", 1)


def test_an_error_that_claude_code_showed_is_not_the_models_answer(store):
    shown = claude("assistant", "6", "5", text("API Error: 529"), isApiErrorMessage=True)
    one = imported(store, *CLAUDE, shown)
    assert texts(one)[3:] == ["8417.", "API Error: 529"]
    assert one.snapshot.transcript[-1].injected


@pytest.mark.parametrize("lines", [CLAUDE, CODEX, PI])
@pytest.mark.parametrize("place", [2, 99], ids=["inside", "at the end"])
def test_a_line_that_a_program_did_not_finish_costs_only_itself(store, lines, place):
    written = [json.dumps(line).encode() for line in lines]
    written.insert(place, b'{"type": "user", "message": "Half a caf\xc3')
    [one] = import_file(store, io.BytesIO(b"\n".join(written)), "chat.jsonl")
    assert texts(one) == ["Port?", "", "port=8417", "8417."]
    assert one.repairs["unreadable lines left out"] == 1


def test_codexs_preamble_gives_no_title_and_a_patch_is_a_valid_call(store):
    patch = codex(type="custom_tool_call", name="apply_patch", input="*** Begin", call_id="p")
    preamble = codex_says("user", "<environment_context>bash</environment_context>")
    one = imported(store, CODEX[0], preamble, *CODEX[1:], patch)
    assert store.list()[0].title == "Port?"
    assert one.snapshot.transcript[-2].tool_calls[0].args == {"input": "*** Begin"}
    assert one.snapshot.metadata["imported"]["instructions"] == {"text": "You are Codex."}


def test_a_command_that_pi_kept_from_the_model_stays_from_it(store):
    ran = {"role": "bashExecution", "command": "env"}
    shown, hidden = pi("6", "5", **ran, output="A=1"), pi("7", "6", **ran, output="KEY=2")
    hidden["message"]["excludeFromContext"] = True
    assert texts(imported(store, *PI, shown, hidden))[4:] == ["The user ran: env\nA=1"]


def test_all_the_pages_that_one_chatgpt_call_found_are_its_result(store):
    found = [
        ("4", "3", "tool", {"content_type": "tether_browsing_display", "result": ""}),
        ("5", "4", "tool", {"content_type": "tether_quote", "text": "One"}),
        ("6", "5", "tool", {"content_type": "tether_quote", "text": "Two"}),
    ]
    one = imported(store, chatgpt(*CHATGPT[:4], *found, last="6"))
    assert texts(one) == ["Port?", "", "One\n\nTwo"]


def test_chatgpts_custom_instructions_and_spoken_words_are_kept(store):
    rules = {"content_type": "user_editable_context", "user_instructions": "Be brief."}
    parts = [{"content_type": "image_asset_pointer"}, {"text": "Spoken"}, "Typed"]
    one = imported(
        store, chatgpt(("1", "root", "user", rules), ("2", "1", "user", {"parts": parts}))
    )
    assert [(m.role, m.text) for m in one.snapshot.transcript] == [
        ("system", "Be brief."),
        ("user", "Spoken\nTyped"),
    ]
    assert one.repairs == {"messages with parts that are stored but never sent": 1}


@pytest.mark.parametrize(
    "value",
    [
        [{"role": "user", "content": "Hi", "comment": "some other words"}],
        [{"role": "user", "content": [{"type": "quote", "body": "some other words"}]}],
        {"conversations": SHAREGPT[:1], "chosen": {"from": "gpt", "value": "some other words"}},
    ],
)
def test_words_that_are_not_sent_are_stored_and_reported(store, value):
    one = imported(store, value)
    assert "never sent" in "".join(one.repairs)
    assert "some other words" in store.load("chat").model_dump_json()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'[{"instruction": "Hi", "output": "Hello"}]', "its format is unknown"),
        (b'{"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}', "its format is unknown"),
        (b'{"type": "x", "text": "Hi"}\n{"type": "y"}', "its format is unknown"),
        (b"7", "its format is unknown"),
        (b"PK\x03\x04\x14\x00", "Unpack it"),
        (json.dumps(CODEX[0]).encode(), "it holds no messages"),
        (b'[{"role": "user", "content": [{"type": "text", "body": "Hi"}]}]', 'has no "text"'),
    ],
)
def test_what_cannot_be_read_is_refused_as_such(store, data, cause):
    with pytest.raises(ConfigError, match=cause):
        import_file(store, io.BytesIO(data), "chat.json")


@pytest.mark.parametrize("format", SAMPLES)
def test_a_mangled_file_of_any_format_is_imported_soundly_or_refused_clearly(store, format):
    rng, taken = random.Random(3), 0
    for number in range(60):
        data = "\n".join(json.dumps(mutated(line, rng)) for line in SAMPLES[format]).encode()
        try:
            found = import_file(store, io.BytesIO(data), "chat.json", f"s{number}")
        except HarnessError:
            continue
        taken += 1
        assert all(check_session(store, each.id).status == "idle" for each in found)
    assert taken
