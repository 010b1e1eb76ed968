"""What a request held, and what another model or other middleware would have made of it."""

from .explaining import explain_request
from .findings import Effect, Explanation, Prefix, RequestPoint, SentMessage, Tokens
from .recorded_requests import request_index, wire_body
from .replay import ReplayOptions, replay, replay_sync
from .replay_result import InvalidView, Replay, ReplayedView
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
    "ReplayedView",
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
    "request_index",
    "request_timeline",
    "rerun",
    "rerun_sync",
    "wire_body",
]
