import json
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ConfigError, Message, Runner, RunSnapshot, ToolCall, ToolContext, ToolError
from harness.middleware import AutoCompact
from harness.testing import ScriptedModel, call
from harness.tools import recall, search_transcript
from harness.tools.recall import index

FILLER = ["We talked about the weather.", "Nothing new today.", "Lunch was fine."] * 3


def said(*texts):
    return [Message.user(text) for text in texts]


def positions(transcript, query, **options):
    return [hit.position for hit in search_transcript(transcript, query, **options)]


def ask(transcript, **arguments):
    return recall(ToolContext(None, transcript=transcript), **arguments)


def read_through(transcript, position, **options):
    text, offset = "", 0
    while True:
        page = ask(transcript, position=position, offset=offset, **options)
        assert len(page.encode()) < min(options.get("size", 1000), 20_000) + 150
        body = page.split("\n", 1)[1]
        if not (more := re.search(r"\n\[More: recall\(position=\d+, offset=(\d+)\)]$", body)):
            return text + body
        text, offset = text + body[: more.start()], int(more[1])


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She studies in the evenings", "When did she study?"),
        ("Meet at the Café Zürich", "cafe zurich"),
        ("我们决定把数据库迁移到上海", "数据库在哪里"),
        ("我的猫叫小白", "猫"),
        ("会議は東京タワーの近くです", "東京で会う"),
        ("設定はconfigFileにあります", "config"),
        ("ﾃﾞｰﾀﾍﾞｰｽを更新", "データベース"),
        ("서울에서 만나요", "서울"),
        ("कल दिल्ली जाना है", "दिल्ली"),
        ("See src/auth/token_store.py:41", "src/auth/token_store.py"),
        ("See src/auth/token_store.py:41", "token"),
        (r"In C:\temp\notes.txt", "notes"),
        ("Call parseHTTPResponse first", "http response"),
        ("Call parseHTTPResponse first", "parsehttpresponse"),
        ("Set MAX_RETRY_COUNT", "maxRetryCount"),
        ("Order ORD7741 is late", "7741"),
        ("Commit deadbeefcafe is bad", "deadbee"),
        (json.dumps({"text": "one\nkestrel"}), "kestrel"),
        (json.dumps({"city": "北京"}), "北京"),
        ("Ship it 🚀", "🚀"),
        ("To be or not to be", "to be"),
    ],
)
def test_words_scripts_paths_and_identifiers_are_found(text, query):
    best = search_transcript(said(*FILLER, text, *FILLER), query)[0]
    assert (best.position, best.excerpt) == (len(FILLER), text)


def test_the_very_path_beats_others_made_of_its_words():
    transcript = said("core/app/main.py", *FILLER, "Please look at app/core/main.py for me")
    assert positions(transcript, "app/core/main.py")[0] == len(transcript) - 1


def test_an_answer_is_found_by_the_words_of_its_question():
    transcript = said(*FILLER, "What is your dog called?")
    assert 10 not in positions(transcript, "dog")
    transcript += said("Biscuit.", *FILLER)
    found = positions(transcript, "dog")
    assert found[0] == 9 and sorted(found) == [7, 8, 9, 10, 11]


@pytest.mark.parametrize(
    "query", ['"', '"a', "NOT", "x AND", "NEAR(", "own:", "*", "^", "-", "{", "_", "\0", "\ud800"]
)
def test_a_query_is_never_search_syntax(query):
    assert positions(said(*FILLER, "kestrel"), f"{query} kestrel {query}")[0] == len(FILLER)
    assert positions(said("kestrel"), query) == []


def test_limits_are_kept_and_bad_ones_refused():
    assert len(positions(said(*FILLER), "lunch", limit=2)) == 2
    assert positions([], "lunch") == positions(said("lunch"), " ") == []
    with pytest.raises(ConfigError, match="0 or more"):
        positions(said("lunch"), "lunch", limit=-1)


def test_an_excerpt_holds_the_match_wherever_it_is():
    for before in range(1700, 2100, 13):
        text = ("word " * 500)[:before] + " she studies kestrels " + "word " * 500
        for query in ("kestrels", "study kestrel"):
            [hit] = search_transcript(said(text), query)
            assert "studies kestrels" in hit.excerpt
            assert text[hit.offset :].startswith(hit.excerpt)


def test_the_middle_of_a_megabyte_is_found_and_read_in_a_small_window(store):
    rows = "an ordinary line of the log\n" * 18_000
    log = f"{rows}fatal: disk kestrel is full\n{rows}"

    def read_log() -> str:
        """The log."""
        return log

    def read_hit(prompt):
        position, offset = re.match(
            r"\[position=(\d+) offset=(\d+)", prompt.messages[-1].text
        ).groups()
        return call("recall", position=int(position), offset=int(offset))

    model = ScriptedModel([call("read_log"), call("recall", query="fatal"), read_hit, "Done."])
    middleware = [AutoCompact(summarizer=lambda messages: "A log was read.")]
    runner = Runner(model, tools=[read_log, recall], middleware=middleware, context_window=2048)
    with runner, store.open("log") as session:
        runner.run_turn_sync(RunSnapshot(), "Why did it stop?", checkpoint=session.checkpoint)
    page = model.prompts[-1].messages[-1].text
    assert "disk kestrel is full" in page and "truncated" not in page
    assert read_through(store.load("log").transcript, 2, size=10**9) == log


def test_pages_add_up_to_a_call_and_its_arguments():
    arguments = json.dumps({"content": "日本語 🚀 text " * 500 + "kestrel"}, ensure_ascii=False)
    transcript = [Message("assistant", "Writing.", (ToolCall("1", "write", arguments),))]
    assert read_through(transcript, 0) == f"Writing.\nwrite({arguments})"
    assert "kestrel" in ask(transcript, query="kestrel")


def test_pages_of_hits_are_bounded_and_leave_none_out():
    transcript = said(*["数据库" * 100] * 25)
    seen, more = [], [0]
    while more:
        page = ask(transcript, query="数据库", offset=int(more[0]), size=2000)
        assert len(page.encode()) < 2100
        seen += map(int, re.findall(r"position=(\d+)", page))
        more = re.findall(r"same query, offset=(\d+)", page)
    assert sorted(seen) == list(range(25))


def test_a_query_with_a_position_finds_each_passage_of_that_message():
    gap = " word" * 1000
    transcript = said("error elsewhere", f"{gap} error one{gap} error two{gap}")
    page = ask(transcript, query="error", position=1)
    assert "error one" in page and "error two" in page and "elsewhere" not in page


def test_recalls_own_calls_and_results_are_never_hits():
    model = ScriptedModel([*[call("recall", query="kestrel")] * 6, "Done."])
    with Runner(model, tools=[recall], guardrails=None) as runner:
        transcript = runner.run_turn_sync(RunSnapshot(), "The kestrel flew.").transcript
    assert {m.text for m in transcript if m.role == "tool"} == {
        "[position=0 user] The kestrel flew."
    }
    assert "kestrel" in ask(transcript, position=1)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({}, "Give a query"),
        ({"position": 1}, "0 to 0"),
        ({"position": -1}, "0 to 0"),
        ({"position": 0, "offset": 5}, "5 characters"),
        ({"position": 0, "offset": -1}, "0 or more"),
        ({"query": "x" * 2001}, "a few key words"),
    ],
)
def test_a_bad_call_is_told_the_remedy(arguments, remedy):
    with pytest.raises(ToolError, match=remedy):
        ask(said("Hello"), **arguments)


def test_sessions_that_share_a_start_never_see_each_other():
    start = said(*FILLER)
    positions(start, "lunch")

    def excerpts(number):
        own = [*start, Message.user(f"secret of {number}")]
        return [hit.excerpt for hit in search_transcript(own, "secret") if "secret" in hit.excerpt]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(excerpts, range(20))) == [[f"secret of {n}"] for n in range(20)]
    assert positions(start, "secret") == []


def test_an_index_grown_step_by_step_ranks_like_a_new_one():
    texts = [
        f"{text} {'lunch ' * (n % 4) * 200}" * (n % 5 > 0) for n, text in enumerate(FILLER * 3)
    ]
    grown = []
    for count, text in enumerate(texts, 1):
        grown += said(text)
        fresh = said(*texts[:count])
        assert positions(grown, "lunch today", limit=99) == positions(
            fresh, "lunch today", limit=99
        )


def test_changed_messages_are_indexed_again():
    transcript = said("kestrel", *FILLER)
    assert positions(transcript, "kestrel")
    assert positions([*said("heron"), *transcript[1:]], "kestrel") == []


def test_a_later_search_reads_only_what_is_new(monkeypatch):
    transcript, read = said(*FILLER * 50), []
    positions(transcript, "lunch")
    monkeypatch.setattr(index, "indexable", lambda text, _: read.append(text) or text)
    assert positions([*transcript, *said("kestrel")], "kestrel", limit=1) == [len(transcript)]
    assert len(read) < 20


def test_a_search_is_not_cut_off_by_the_tool_timeout():
    model = ScriptedModel([call("recall", query="kestrel"), "Done."])
    runner = Runner(model, tools=[recall], tool_timeout=1e-9)
    end = runner.run_turn_sync(RunSnapshot(), "The kestrel flew.")
    assert end.transcript[-2].text == "[position=0 user] The kestrel flew."


def test_the_index_is_freed_with_its_transcript():
    transcript = said("kestrel")
    positions(transcript, "kestrel")
    kept = weakref.ref(transcript[-1].memo(index.Index, None))
    del transcript
    assert kept() is None
