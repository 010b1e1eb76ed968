"""The options that choose what to inspect in a session: a sub-agent, and a request."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ..options import open_store

if TYPE_CHECKING:
    from harness import RunSnapshot

child_option = click.option(
    "--child", metavar="CALL", help="The sub-agent that this call started, such as call_1/call_2."
)
request_option = click.option(
    "--request", "k", type=int, default=-1, metavar="K", help="From 0. By default the last, -1."
)


def load_agent(session_dir: str | None, id: str, child: str | None) -> RunSnapshot:
    """The session's snapshot, or that of the sub-agent which --child names."""
    snapshot = open_store(session_dir).load(id)
    return snapshot.child(child) if child else snapshot
