from harness import Message, ToolCall
from harness.inspection import Retention, measure_retention


def calling(**arguments):
    return Message("assistant", tool_calls=(ToolCall.of("c", "edit", arguments),))


def test_the_users_share_is_the_mean_over_requests_of_the_earlier_openings_held():
    first, second, third = (Message.user(f"{n} " + "x" * 300) for n in range(3))
    reply, note = Message("assistant", "ok"), Message("user", "A note", injected=True)
    transcript = [first, reply, second, reply, note, third, reply]
    quoting = Message.user(f"Earlier: {first.text[:200]} and {second.text[:199]}")
    kept = measure_retention(
        transcript, [(1, [first]), (3, [first, second]), (6, [quoting, third])]
    )
    assert (kept.requests, kept.user_share) == (2, 0.75)


def test_a_call_returns_to_a_path_if_an_earlier_reply_named_it():
    path = 'C:\\é "a".py'
    transcript = [
        Message.user("Go"),
        *(calling(file_path=each) for each in (path, "b", path, path)),
    ]
    views = [(1, []), (2, []), (3, transcript[:2]), (4, [])]
    kept = measure_retention(transcript, views)
    assert (kept.returns, kept.return_share) == (2, 0.5)


def test_measures_add_up_and_nothing_to_keep_is_all_kept():
    total = Retention(1, 1, 1, 0) + Retention(3, 0, 3, 3)
    assert (total.user_share, total.return_share) == (0.25, 0.75)
    assert (Retention().user_share, Retention().return_share) == (1, 1)
