"""Conversations between a language model and tools, in sessions that cannot be lost."""

import logging
from typing import TYPE_CHECKING

from .core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from .assistant import Assistant
    from .core.answers import AnswerProblem
    from .core.approver import Approver
    from .core.context import Context, ContextMiddleware
    from .core.errors import (
        ConfigError,
        ContextOverflowError,
        GuardrailError,
        HarnessError,
        IncompleteAnswerError,
        MaxStepsError,
        MiddlewareError,
        ModelError,
        OutputError,
        PolicyAbortError,
        Rejected,
        SessionBusyError,
        SessionCorruptError,
        SessionError,
        SessionExistsError,
        SessionNotFoundError,
        SummaryError,
        ToolError,
        TurnCancelledError,
        UsageCapError,
    )
    from .core.events import Event
    from .core.files import File
    from .core.loop.checks import CheckContext
    from .core.loop.drive import Action, Agent, RunsTurns, drive, drive_sync
    from .core.loop.running_turn import Inbox
    from .core.messages import Approval, Image, Message, ToolCall
    from .core.model import MinimalModel, Model, Prompt, Reply
    from .core.printing import printable
    from .core.protocols import Gate, Guardrail, Session, SessionInfo, Store, TokenCounter
    from .core.request_draft import RequestDraft
    from .core.requests import Change, Request, Setup, ToolSpec
    from .core.snapshot import CallState, PendingCall, RunSnapshot, Turn
    from .core.tools import EndTurn, Tool, ToolContext, ToolResult, Verdict, tool
    from .core.transcript import Transcript
    from .core.usage import Usage
    from .host import Host, TurnSetup
    from .runner import Runner
    from .safety.approvers import TerminalApprover
    from .safety.guardrails import Guardrails
    from .safety.policy import Policy
    from .sessions.file_store import FileStore

# Each name is imported on first use, so that the command starts without the whole library.
_HOMES = {
    "assistant": "Assistant",
    "core.answers": "AnswerProblem",
    "core.approver": "Approver",
    "core.context": "Context ContextMiddleware",
    "core.loop.checks": "CheckContext",
    "core.loop.drive": "Action Agent drive drive_sync RunsTurns",
    "core.loop.running_turn": "Inbox",
    "core.errors": "ConfigError ContextOverflowError GuardrailError HarnessError MaxStepsError "
    "MiddlewareError ModelError PolicyAbortError Rejected SessionBusyError SessionCorruptError "
    "SessionError SessionNotFoundError ToolError TurnCancelledError OutputError UsageCapError "
    "IncompleteAnswerError SummaryError SessionExistsError",
    "core.events": "Event",
    "core.files": "File",
    "core.messages": "Approval Image Message ToolCall",
    "core.model": "Model Prompt Reply MinimalModel",
    "core.printing": "printable",
    "core.protocols": "Session SessionInfo Store Gate Guardrail TokenCounter",
    "core.snapshot": "RunSnapshot CallState PendingCall Turn",
    "core.request_draft": "RequestDraft",
    "core.requests": "Change Request Setup ToolSpec",
    "core.transcript": "Transcript",
    "core.tools": "EndTurn Tool ToolContext ToolResult Verdict tool",
    "core.usage": "Usage",
    "host": "Host TurnSetup",
    "runner": "Runner",
    "safety.approvers": "TerminalApprover",
    "safety.guardrails": "Guardrails",
    "safety.policy": "Policy",
    "sessions.file_store": "FileStore",
}

__all__ = [
    "Action",
    "Agent",
    "AnswerProblem",
    "Approval",
    "Approver",
    "Assistant",
    "CallState",
    "Change",
    "CheckContext",
    "ConfigError",
    "Context",
    "ContextMiddleware",
    "ContextOverflowError",
    "EndTurn",
    "Event",
    "File",
    "FileStore",
    "Gate",
    "Guardrail",
    "GuardrailError",
    "Guardrails",
    "HarnessError",
    "Host",
    "Image",
    "Inbox",
    "IncompleteAnswerError",
    "MaxStepsError",
    "Message",
    "MiddlewareError",
    "MinimalModel",
    "Model",
    "ModelError",
    "OutputError",
    "PendingCall",
    "Policy",
    "PolicyAbortError",
    "Prompt",
    "Rejected",
    "Reply",
    "Request",
    "RequestDraft",
    "RunSnapshot",
    "Runner",
    "RunsTurns",
    "Session",
    "SessionBusyError",
    "SessionCorruptError",
    "SessionError",
    "SessionExistsError",
    "SessionInfo",
    "SessionNotFoundError",
    "Setup",
    "Store",
    "SummaryError",
    "TerminalApprover",
    "TokenCounter",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Transcript",
    "Turn",
    "TurnCancelledError",
    "TurnSetup",
    "Usage",
    "UsageCapError",
    "Verdict",
    "drive",
    "drive_sync",
    "printable",
    "tool",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_exports(__name__, _HOMES)
