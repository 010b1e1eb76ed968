"""What a middleware hides comes back neither through recall nor through the built-in sub-agent."""

import re
from dataclasses import replace

import pytest

from harness import Assistant, ContextMiddleware, Runner, RunSnapshot
from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow
from harness.testing import ScriptedModel, call
from harness.tools import recall

CARD = "4111111111111234"


class HideCards(ContextMiddleware):
    def context(self, messages, ctx):
        card = re.compile(r"\d{16}")
        return [m.with_text(card.sub("[card]", m.text)) if CARD in m.text else m for m in messages]


class HideNotes(ContextMiddleware):
    def context(self, messages, ctx):
        return [each for each in messages if not each.text.startswith("Note")]


class LastTurn(ContextMiddleware):
    def context(self, messages, ctx):
        return [each for each in messages if each.position >= ctx.request_start]


def statement() -> str:
    """Gives a long record."""
    return f"{'line ' * 200}paid by {CARD} today {'line ' * 200}"


def recalled(middleware, **arguments):
    """What recall gives after a turn with a note at 0, a card at 1, and a cut result at 3."""
    model = ScriptedModel([call("statement"), "Noted.", call("recall", **arguments), "Done."])
    runner = Runner(model, tools=[recall, statement], middleware=middleware, max_result_chars=600)
    snapshot = runner.run_turn_sync(RunSnapshot(), ["Note: a suspect", f"My card is {CARD}"])
    snapshot = runner.run_turn_sync(snapshot, "What was it?")
    assert snapshot.transcript[-2].outcome == "ok"
    return snapshot.transcript[-2].text


@pytest.mark.parametrize("trimming", [AutoCompact(), ClearToolResults(1), SlidingWindow(turns=1)])
def test_recall_reads_what_the_middleware_before_the_trimming_lets_through(trimming):
    stack = [HideNotes(), HideCards(), trimming]
    assert "suspect" not in recalled(stack, position=0)
    assert recalled(stack, query="suspect").startswith("No matches")
    assert recalled(stack, position=1, offset=12).endswith("\ncard]")
    assert recalled(stack, query=CARD).startswith("No matches")
    assert "paid by [card] today" in recalled(stack, query="paid")


def test_a_middleware_with_no_trimming_after_it_makes_room_unless_it_says_that_it_hides():
    notes = HideNotes()
    assert "suspect" in recalled([LastTurn()], position=0)
    notes.hides = True
    assert "suspect" not in recalled([LastTurn(), notes], position=0)
    assert CARD in recalled([notes, LastTurn()], position=1)


def test_recall_still_has_what_an_earlier_middleware_took_out_to_make_room():
    class Stubs(ContextMiddleware):
        def context(self, messages, ctx):
            stub = {"text": "Cleared.", "uncut": "", "kind": "cleared"}
            return [replace(m, **stub) if m.name == "statement" else m for m in messages]

    window = LastTurn()
    window.hides = False
    assert "paid by [card]" in recalled([Stubs(), HideCards(), AutoCompact()], query="paid")
    assert "suspect" in recalled([window, AutoCompact()], position=0)


def test_the_sub_agent_that_reads_is_behind_its_parents_middleware(tmp_path):
    class DelegateFirst(ContextMiddleware):
        def context(self, messages, ctx):
            if len(ctx.transcript) == 1:
                ctx.request.tools = [t for t in ctx.request.tools if t.name == "delegate_reading"]
                ctx.request.settings["tool_choice"] = "delegate_reading"
            return messages

    (tmp_path / "a.txt").write_text(f"Paid by {CARD}")
    steps = [call("delegate_reading", task="Read it."), call("read_file", path="a.txt")]
    model, stack = ScriptedModel(steps, then="Done."), [DelegateFirst(), HideCards()]
    skills = ["files", "sub-agent"]
    Assistant(model, tmp_path, skills=skills, memory=False, middleware=stack).run_sync("Go")
    assert "Paid by [card]" in model.prompts[2].messages[-1].text
