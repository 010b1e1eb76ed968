"""A session goes on when a model refuses its images, and other refusals say what they are."""

import pytest

from harness import (
    ContextMiddleware,
    ContextOverflowError,
    Message,
    ModelError,
    Runner,
    RunSnapshot,
)
from harness.core.messages import Image
from harness.core.model import Prompt
from harness.middleware import AutoCompact
from harness.models.chat.request import encode_request
from tests.support.servers import Call, Fail

PICTURE = Image.from_bytes(b"picture")
LOOK = [Message.user("Look", images=[PICTURE])]
NO_PROJECTOR = Fail(500, "image input is not supported - hint: you may need to provide the mmproj")


def with_images(server):
    return [b"image_url" in body for body in server.bodies]


@pytest.mark.parametrize(
    "refusal",
    [
        NO_PROJECTOR,
        Fail(400, {"error": {"message": "Error while downloading", "code": "invalid_image_url"}}),
        Fail(400, "this model does not support image input"),
        Fail(400, "facebook/opt-125m is not a multimodal model"),
        Fail(400, "messages[0]: unknown variant `image_url`, expected `text`"),
        Fail(400, "At least one of the image dimensions exceed max allowed size: 8000 pixels"),
        Fail(400, "messages.0.content.0.image.source.base64.media_type: Input should be"),
        Fail(400, "Too much media: 0 document pages + 101 images > 100"),
        Fail(400, "Unable to download the file. Please verify the URL and try again."),
        Fail(400, "Unable to process input image."),
        Fail(400, "You uploaded an unsupported image."),
        Fail(413, "Request exceeds the maximum size"),
        Fail(400, "Request payload size exceeds the limit: 20971520 bytes."),
        Fail(400, "messages[0].content must be a string"),
        Fail(400, "image URLs are not currently supported"),
        Fail(400, "invalid image input"),
        Fail(400, "Invalid type for 'messages[0].content': expected a string, but got an array"),
        Fail(500, "failed to decode image: image: unknown format"),
    ],
)
def test_refused_images_are_left_out_from_then_on(server, make_runner, store, refusal):
    server.reply(refusal)
    events = []
    for messages in (LOOK, "More"):
        with store.open("s") as session:
            make_runner().run_turn_sync(
                session.snapshot, messages, checkpoint=session.checkpoint, on_event=events.append
            )
    stored = store.load("s")
    assert with_images(server) == [True, False, False]
    assert [each.code for each in events if each.type == "notice"] == ["images_left_out"]
    assert stored.transcript[0].images == (PICTURE,)
    for k, request in enumerate(stored.requests):
        prompt = Prompt(list(stored.sent(k)), request.tools, request.settings)
        assert encode_request(prompt) == server.bodies[k]


def test_qwen_is_asked_in_a_message_for_a_call_that_it_cannot_be_forced_to(server, make_runner):
    class Forcing(ContextMiddleware):
        """Requires a call."""

        def context(self, messages, ctx):
            ctx.request.settings["tool_choice"] = "required"
            return messages

    def look_up() -> str:
        """Look it up."""

    raw = "The tool_choice parameter does not support being set to required or object"
    error = {"message": "Provider returned error", "metadata": {"raw": raw}}
    server.reply(Fail(400, {"error": error}), "No need")
    runner = make_runner(tools=[look_up], middleware=[Forcing()])
    assert runner.run_turn_sync(RunSnapshot(), "Hi").text == "No need"
    assert [b'"required"' in body for body in server.bodies] == [True, False]


def test_too_many_tokens_is_an_overflow_even_with_images(server, make_runner):
    server.reply(Fail(413, "Request body too large. Max size: 8000 tokens."))
    with pytest.raises(ContextOverflowError):
        make_runner().run_turn_sync(RunSnapshot(), LOOK)


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("`temperature` is deprecated for this model.", "Leave the temperature unset"),
        ('"gemma3" does not support thinking', "Leave reasoning_effort unset"),
        ("Invalid 'tools': array too long. Expected an array with maximum length 128", "MCP"),
        ("'tools' : maximum number of items is 128", "includeTools"),
        ("At most 512 function declarations can be specified.", "includeTools"),
        ("messages[0].content must be a string", "must be a string.$"),
        (
            "9 > 8, which is the maximum allowed number of output tokens",
            "Lower --max-output-tokens",
        ),
    ],
)
def test_a_refused_setting_comes_with_its_remedy(server, make_runner, words, remedy):
    server.reply(Fail(400, words))
    with pytest.raises(ModelError, match=remedy):
        make_runner().run_turn_sync(RunSnapshot(), "Hi")


def test_another_model_and_a_newer_image_are_tried_afresh(server, make_runner):
    server.reply(NO_PROJECTOR)
    snapshot = make_runner().run_turn_sync(RunSnapshot(), LOOK)
    assert make_runner("seeing").run_turn_sync(snapshot, "More").sent(-1)[0].images
    sent = make_runner().run_turn_sync(snapshot, LOOK).sent(-1)
    assert [each.position for each in sent if each.images] == [2]


def test_a_model_known_to_be_text_only_is_never_sent_a_tools_image(server):
    def screenshot():
        return PICTURE

    server.reply(Call("screenshot"))
    with Runner("deepseek/deepseek-chat", base_url=server.url, tools=[screenshot]) as runner:
        snapshot = runner.run_turn_sync(RunSnapshot(), LOOK)
    assert with_images(server) == [False, False]
    assert "Images left out" in snapshot.sent(-1)[-1].text


def test_a_text_only_summariser_still_writes_its_summary(server, make_runner):
    runner = make_runner(middleware=[AutoCompact(keep_recent=0)])
    snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), LOOK), "More")
    server.reply(NO_PROJECTOR, "In short")
    assert runner.compact_sync(snapshot).middleware_state["auto_compact"]["summary"] == "In short"
    assert with_images(server)[-2:] == [True, False]


def test_a_refusal_that_leaving_out_does_not_cure_is_raised(server, make_runner):
    server.reply(NO_PROJECTOR, NO_PROJECTOR)
    with pytest.raises(ModelError, match="mmproj"):
        make_runner().run_turn_sync(RunSnapshot(), LOOK)
    assert with_images(server) == [True, False]


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "registry.ollama.ai/library/gemma3:latest does not support tools"),
        Fail(400, "deepseek-reasoner does not support Function Calling"),
        Fail(400, '"tools" is not supported with this model.'),
        Fail(400, "Function calling is not enabled for models/gemma-3-27b-it"),
        Fail(404, "No endpoints found that support tool use."),
        Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        Fail(500, "tools param requires --jinja flag"),
    ],
)
def test_a_refusal_of_tools_is_known_and_not_retried(server, make_runner, refusal):
    server.reply(refusal)
    with pytest.raises(ModelError) as caught:
        make_runner().run_turn_sync(RunSnapshot(), "Hi")
    assert (caught.value.refuses, caught.value.transient) == ("tools", False)
