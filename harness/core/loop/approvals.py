"""Whether a call may run: its tool's guard, then the policy, and then perhaps a person.

Each of them is the application's code. Whichever fails, the answer is no.
"""

from __future__ import annotations

import asyncio
import logging
from dataclasses import replace
from typing import Any, NamedTuple

from harness.core.approver import Approver
from harness.core.clipping import clip
from harness.core.errors import ConfigError, ToolError
from harness.core.messages import Approval, ToolCall
from harness.core.protocols import Gate
from harness.core.read_only import read_only
from harness.core.records import digest, well_formed
from harness.core.snapshot import PendingCall
from harness.core.threads import call_function, call_in_callers_thread
from harness.core.tools import Tool, ToolContext, ToolResult, Verdict

from .running_turn import RunningTurn

log = logging.getLogger(__name__)

MAX_PREVIEW_CHARS = 100_000


async def verdict_on(call: ToolCall, tool: Tool, gate: Gate | None, turn: RunningTurn) -> Verdict:
    """The nearest policy decides, which is the agent's own if it has one. Those above may deny."""
    above = [(each.oversight.gate, each.turn) for each in reversed(turn.ancestors)]
    gates = [(each, owner) for each, owner in [(gate, turn), *above] if each]
    if not (gates or tool.guard):
        return Verdict("allow")
    ctx, judge = turn.context_of(call), "the tool's guard"
    try:
        own = _as_verdict(await call_function(tool.guard, call, ctx)) if tool.guard else None
        if own and own.action == "deny":
            return own
        judge, verdicts = "the policy", []
        for each, owner in gates:
            # A policy reads the metadata of its own agent, which a sub-agent's tools can't change.
            seen = (
                ctx if owner is turn else replace(ctx, metadata=read_only(owner.snapshot.metadata))
            )
            verdicts.append(_as_verdict(await call_in_callers_thread(each.check, call, own, seen)))
            if verdicts[-1].action == "deny":
                return verdicts[-1]
        return verdicts[0] if verdicts else own or Verdict("allow")
    except ToolError as error:
        return Verdict("deny", str(error))
    except Exception as error:
        log.warning("On a call of %s, %s failed", call.name, judge, exc_info=True)
        return Verdict("deny", f"{judge} failed with {type(error).__name__}")


class Shown(NamedTuple):
    """A call's preview, and the digest of its details, if it has any."""

    text: str = ""
    basis: str = ""


async def preview_of(call: ToolCall, tool: Tool, turn: RunningTurn) -> Shown:
    """With no preview, the person is shown the arguments. Raises the tool's ToolError."""
    try:
        made = (
            await call_function(tool.preview, call, turn.context_of(call)) if tool.preview else ""
        )
        basis = digest(dict(made.details)) if isinstance(made, ToolResult) else ""
        text = well_formed(made.value if isinstance(made, ToolResult) else made)
        # Previews are compared, so one that is cut must still change when its middle does.
        return Shown(clip(text, MAX_PREVIEW_CHARS, f" Its digest is {digest(text)}."), basis)
    except ToolError:
        raise
    except Exception:
        log.info("A call of %s has no preview", call.name, exc_info=True)
        return Shown()


async def ask(approver: Approver, call: PendingCall, ctx: ToolContext[Any]) -> Approval:
    try:
        async with asyncio.timeout(getattr(approver, "timeout", None)):
            return as_approval(await call_function(approver.approve, call, ctx))
    except TimeoutError:
        return Approval(False, "nobody answered the request for approval in time")
    except Exception as error:
        log.warning("The approver failed on a call of %s", call.name, exc_info=True)
        return Approval(False, f"asking for approval failed with {type(error).__name__}")


def as_approval(answer: bool | Approval) -> Approval:
    approval = answer if isinstance(answer, Approval) else Approval(answer)
    if not isinstance(approval.allow, bool):  # The text "no" is true.
        raise ConfigError(f"An approval is True, False or an Approval, not {answer!r}.")
    return approval


def _as_verdict(answer: object) -> Verdict:
    if not (isinstance(answer, Verdict) and answer.action in ("allow", "ask", "deny")):
        raise TypeError(f"expected a Verdict, not {answer!r:.80}")
    return answer
