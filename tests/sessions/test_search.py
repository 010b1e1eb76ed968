import pytest

from harness import ConfigError, Runner, ToolCall
from harness.sessions import search_sessions
from harness.testing import ScriptedModel, call
from tests.support.stored_conversations import talk

OK = Runner(ScriptedModel(then="Noted."))


def ids(store, text, **options):
    return [each.info.id for each in search_sessions(store, text, **options).sessions]


def test_a_word_from_the_middle_finds_its_sessions_newest_first(any_store):
    talk(any_store, "b", "Hello", "We met in Zürich, at the café.", "Bye", runner=OK)
    talk(any_store, "c", "Nothing here", runner=OK)
    talk(any_store, "a", "ZURICH", runner=OK)
    newest, older = search_sessions(any_store, "zurich").sessions
    assert (newest.info.id, older.info.id, older.count) == ("a", "b", 1)
    [match] = older.matches
    assert (match.position, match.role, match.excerpt.match) == (2, "user", "Zürich")
    assert ids(any_store, "zurich", prefix="b") == ["b"]
    assert [search_sessions(any_store, "zurich", limit=n).has_more for n in (1, 2)] == [True, False]


@pytest.mark.parametrize(
    ("said", "typed"),
    [
        ("Straße", "STRASSE"),
        ("cafe\u0301", "CAFÉ"),
        ("cafe", "café"),
        ("re\u0301sume", "resume"),
        ("か\u3099き", "がき"),
        ("Łódź", "lodz"),
        ("İstanbul", "istanbul"),
        ("ΟΔΌΣ", "οδος"),
        ("東京", "東京"),
        ('a "b"\\c', 'A "B"\\C'),
        ("two\r\n  lines", "two lines"),
        ("100%_.*[", "100%_.*["),
        ("\N{RIGHT SINGLE QUOTATION MARK}tis", "'tis"),
    ],
)
def test_case_accents_and_spacing_do_not_count_and_nothing_is_a_pattern(store, said, typed):
    talk(store, "s", f"Größe: {said} – end", runner=OK)  # noqa: RUF001
    [found] = search_sessions(store, typed).sessions
    assert found.matches[0].excerpt.match == " ".join(said.split())
    assert ids(store, "gr.*e") == []


def test_the_journals_own_words_are_no_match(store):
    talk(store, "s", "Hi", runner=OK)
    assert ids(store, "transcript") == ids(store, "assistant") == []


def test_escaped_arguments_cut_results_and_sub_agents_are_searched(store):
    def fetch(city: str) -> str:
        return "a " * 2_000 + "needle " + "b " * 2_000

    fetching = ScriptedModel([ToolCall("", "fetch", '{"city": "K\\u00f6ln"}'), "Done"])
    child = Runner(fetching, tools=[fetch], max_result_chars=1_000).as_tool("helper", "Helps.")
    lead = Runner(ScriptedModel([call("helper", task="Go"), "Done"]), tools=[child])
    talk(store, "s", "Hi", runner=lead)
    for text, position in [("koln", 1), ("needle", 2)]:
        [match] = search_sessions(store, text).sessions[0].matches
        assert (match.path, match.position) == (("call_1_0",), position)


def test_a_damaged_session_is_named_and_the_others_are_searched(store):
    for id in "ab":
        talk(store, id, "needle", "two", runner=OK)
    path = store.dir / "a.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"two"', b'"tw0"'))
    assert search_sessions(store, "needle").unreadable == ("a",)
    assert ids(store, "needle") == ["b"]


@pytest.mark.parametrize("text", ["", " \t", "x" * 10_001])
def test_a_blank_or_huge_text_is_refused(store, text):
    with pytest.raises(ConfigError):
        search_sessions(store, text)
