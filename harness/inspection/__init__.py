"""What a request held, and what another model or other middleware would have made of it."""

from .explaining import explain_request
from .findings import Effect, Explanation, Prefix, RequestPoint, SentMessage, Tokens
from .recorded_requests import wire_body
from .replay import InvalidView, Replay, ReplayOptions, replay, replay_sync
from .rerun import Rerun, RerunOptions, RerunReply, rerun, rerun_sync
from .retention import Retention, measure_retention
from .text_trace import TextSource, TextSpan, TextTrace, find_text
from .timeline import request_timeline

__all__ = [
    "Effect",
    "Explanation",
    "InvalidView",
    "Prefix",
    "Replay",
    "ReplayOptions",
    "RequestPoint",
    "Rerun",
    "RerunOptions",
    "RerunReply",
    "Retention",
    "SentMessage",
    "TextSource",
    "TextSpan",
    "TextTrace",
    "Tokens",
    "explain_request",
    "find_text",
    "measure_retention",
    "replay",
    "replay_sync",
    "request_timeline",
    "rerun",
    "rerun_sync",
    "wire_body",
]
