"""Forks, in every Store."""

import json

import pytest

from harness import ConfigError, Runner, RunSnapshot, SessionError
from harness.testing import ScriptedModel
from tests.support.stored_conversations import (
    changed,
    checkpoints_of,
    echo,
    keep,
    paying,
    talk,
    texts,
)

TEXTS = ("one", "two", "three")


@pytest.fixture
def store(any_store):
    return any_store


@pytest.fixture(scope="module")
def snapshots():
    return checkpoints_of(paying([]), *TEXTS)


@pytest.fixture
def ends(snapshots):
    return [each for each in snapshots if each.status == "idle"]


def as_fork(snapshot, fork, parent="a", **fields):
    return changed(snapshot, parent=parent, revision=fork.revision, **fields)


@pytest.mark.parametrize("turn", [0, 1, 2, -1, -3, None])
def test_a_fork_is_the_session_at_the_end_of_that_turn(store, snapshots, ends, turn):
    keep(store, "a", *snapshots)
    fork, end = store.fork("a", "b", turn), ends[-1 if turn is None else turn]
    assert fork == store.load("b") == as_fork(end, fork)
    assert fork.metadata == {"last": TEXTS[len(fork.turns) - 1]}
    assert fork.middleware_state == {"counting": {"requests": 2 * len(fork.turns)}}


def test_a_fork_and_its_parent_go_on_apart(store):
    talk(store, "a", "one", "two")
    store.fork("a", "b", turn=0)
    assert texts(talk(store, "b", "other"))[::2] == ["one", "other"]
    assert texts(talk(store, "a", "three"))[::2] == ["one", "two", "three"]


def test_a_fork_of_a_fork_names_its_own_parent(store, snapshots, ends):
    keep(store, "a", *snapshots)
    store.fork("a", "b")
    fork = store.fork("b", "c", turn=0)
    assert fork == as_fork(ends[0], fork, parent="b")


@pytest.mark.parametrize("turn", [0, 1, 2])
def test_a_session_stored_in_one_checkpoint_forks_at_any_turn(store, ends, turn):
    keep(store, "a", ends[-1])
    fork = store.fork("a", "b", turn)
    state = ends[-1].middleware_state if turn == 2 else {}
    assert fork == as_fork(ends[turn], fork, middleware_state=state, metadata={"last": "three"})
    assert talk(store, "b", "more").text == "Re: more"


def test_a_turn_stored_with_later_ones_takes_its_state_from_before_them(store, ends):
    keep(store, "a", ends[0], ends[2])
    fork = store.fork("a", "b", turn=1)
    state = {"middleware_state": ends[0].middleware_state, "metadata": ends[0].metadata}
    assert fork == as_fork(ends[1], fork, **state)


@pytest.mark.parametrize("went_on", [False, True])
def test_an_unfinished_turn_is_closed_in_the_fork_and_runs_nothing(store, snapshots, went_on):
    for index, stopped in enumerate(snapshots):
        if stopped.status == "idle":
            continue
        a, b, payments = f"a{index}", f"b{index}", []
        keep(store, a, *snapshots[: index + 1])
        original = talk(store, a, "new") if went_on else stopped
        fork = store.fork(a, b, turn=len(stopped.turns) - 1)
        assert paying(payments).resume_sync(fork) == fork == store.load(b)
        assert (payments, fork.calls, fork.turns[-1].stop_reason) == ([], {}, "interrupted")
        assert (fork.metadata, fork.middleware_state, fork.requests) == (
            stopped.metadata,
            stopped.middleware_state,
            stopped.requests,
        )
        added = fork.transcript[len(stopped.transcript) :]
        assert [m.tool_call_id for m in added] == [call.id for call in stopped.open_calls]
        assert all(("unknown" if stopped.calls else "not run") in m.text for m in added)
        assert store.load(a) == original


@pytest.mark.parametrize("turn", [0, None])
def test_unknown_fields_survive_a_load_a_turn_and_a_fork(store, ends, turn):
    def holders(data):
        message, request = data["transcript"][1], data["requests"][0]
        records = [message, message["tool_calls"][0], request, request["usage"], data["turns"][0]]
        return [data, *records]

    data = json.loads(ends[1].model_dump_json())
    for holder in holders(data):
        holder["novel"] = {"kept": [1, None]}
    keep(store, "a", RunSnapshot.model_validate(data))
    talk(store, "a", "more", runner=echo())
    store.fork("a", "b", turn)
    for id in "ab":
        loaded = json.loads(store.load(id).model_dump_json())
        assert [each["novel"] for each in holders(loaded)] == [{"kept": [1, None]}] * 6


def test_a_fork_never_replaces_a_session(store):
    talk(store, "a", "one")
    other = talk(store, "b", "uno")
    with pytest.raises(SessionError, match='already a session "b"'):
        store.fork("a", "b")
    assert store.load("b") == other


@pytest.mark.parametrize("turn", [1, -2])
def test_a_turn_that_does_not_exist_is_refused(store, turn):
    talk(store, "a", "one")
    with pytest.raises(ConfigError, match=f"no turn {turn}"):
        store.fork("a", "b", turn)
    assert "b" not in store


def test_a_fork_from_inside_one_checkpoint_keeps_the_schema_of_its_output(store):
    runner = Runner(ScriptedModel(["[1]", "Yes."]))
    first = runner.run_turn_sync(RunSnapshot(), "Go", output=list[int])
    keep(store, "a", runner.run_turn_sync(first, "More"))
    assert store.fork("a", "b", turn=0).blobs == first.blobs


@pytest.mark.parametrize("before", [0, 1, 2, -1, -3])
def test_a_fork_before_a_turn_lets_its_message_be_edited(store, snapshots, ends, before):
    keep(store, "a", *snapshots)
    fork = store.fork("a", "b", before=before)
    assert fork == store.load("b") == as_fork([RunSnapshot(), *ends][before % 3], fork)
    talk(store, "b", "edited")
    asked = [each.text for each in store.load("b").transcript if each.role == "user"]
    assert asked == [*TEXTS[:before], "edited"]
    assert store.list(prefix="b")[0].title == asked[0]


def test_a_fork_before_a_turn_works_where_one_line_holds_them_all(store, ends):
    keep(store, "a", ends[-1])
    assert texts(store.fork("a", "b", before=0)) == []
    assert texts(store.fork("a", "c", before=2)) == texts(ends[1])


@pytest.mark.parametrize(
    ("where", "words"), [({"before": 3}, "no turn 3"), ({"turn": 0, "before": 1}, "not both")]
)
def test_a_fork_before_no_turn_is_refused(store, snapshots, where, words):
    keep(store, "a", *snapshots)
    with pytest.raises(ConfigError, match=words):
        store.fork("a", "b", **where)
