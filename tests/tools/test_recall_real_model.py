from harness import Runner
from harness.core.tokens import Estimate
from harness.middleware import AutoCompact
from harness.models import model_named
from harness.testing import ScriptedModel, call
from harness.tools import recall

TICKET = "ZX-48213-kestrel"


def test_sixty_turns_fit_a_small_window_and_recall_finds_turn_two(llama, store):
    model = model_named(
        "local-model",
        base_url=llama.base_url,
        api_key=llama.api_key,
        temperature=0,
        max_output_tokens=2,
    )
    # The summary leaves the ticket out, so only recall can bring it back.
    compact = AutoCompact(keep_recent=2, summarizer=lambda messages: "We sailed north.")
    options = {
        "tools": [recall],
        "middleware": [compact],
        "context_window": llama.context_window,
        "token_counter": Estimate(),  # The same with and without tiktoken's table.
    }
    events = []
    with Runner(model, **options) as runner, store.open("long") as session:
        for day in range(1, 61):
            note = f"The ferry ticket is {TICKET}." if day == 2 else f"Day {day}: we sailed north."
            runner.run_turn_sync(
                session.snapshot, note, checkpoint=session.checkpoint, on_event=events.append
            )
        snapshot = store.load("long")
        assert (len(snapshot.turns), snapshot.status) == (60, "idle")
        assert sum(event.type == "compacted" for event in events) >= 2
        fullest = max(each.usage.input_tokens for each in snapshot.requests if each.usage)
        assert 0.8 < fullest / llama.context_window < 1
        assert not any(TICKET in message.text for message in snapshot.sent(-1))
        snapshot = runner.compact_sync(snapshot)  # So that the next two turns bring no compaction.

        # Two tokens a reply can't hold the call, so a script makes it, and the model reads on.
        script = ScriptedModel([call("recall", query="ferry ticket", size=100), "Ok."])
        with Runner(script, tools=[recall]) as ask:
            snapshot = ask.run_turn_sync(snapshot, "What did I book?")
        best = snapshot.transcript[-2].text.splitlines()[0]
        assert best.startswith(f"[position={snapshot.turns[1].start} ") and TICKET in best
        snapshot = runner.run_turn_sync(snapshot, "Thanks.")
        assert any(TICKET in message.text for message in snapshot.sent(-1))
