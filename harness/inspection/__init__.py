"""What a request held, and what other middleware would have made of a session."""

from .explaining import explain_request
from .findings import Effect, Explanation, Prefix, RequestPoint, SentMessage, Tokens
from .replay import InvalidView, Replay, ReplayOptions, replay, replay_sync
from .retention import Retention, measure_retention
from .timeline import request_timeline

__all__ = [
    "Effect",
    "Explanation",
    "InvalidView",
    "Prefix",
    "Replay",
    "ReplayOptions",
    "RequestPoint",
    "Retention",
    "SentMessage",
    "Tokens",
    "explain_request",
    "measure_retention",
    "replay",
    "replay_sync",
    "request_timeline",
]
