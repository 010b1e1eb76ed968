"""`harness sessions replay`: what context policies would have sent, cost and kept."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from harness import config
from harness.config import SETTINGS

from ..options import session_ids, setting_options, store_options
from ..terminal import one_line, printable
from .choosing import child_option, load_agent
from .display import columns

if TYPE_CHECKING:
    from harness import ContextMiddleware

Figures = dict[str, Any]

_MOST_NAMED = 5


@click.command()
@click.argument("id", shell_complete=session_ids)
@click.option(
    "--middleware",
    "apps",
    metavar="MODULE:NAME",
    multiple=True,
    help="A policy of your own: a middleware, a list of them, or what makes either. Repeatable.",
)
@setting_options(SETTINGS["window"], SETTINGS["compact_tokens"], SETTINGS["context_window"])
@click.option(
    "--find",
    "texts",
    metavar="TEXT",
    multiple=True,
    help="Show the share of requests that would have had this text. Repeatable.",
)
@child_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON: a list, for several policies.")
@store_options
def replay(
    id: str,
    apps: tuple[str, ...],
    window: int | None,
    compact_tokens: int | None,
    context_window: int | None,
    texts: tuple[str, ...],
    child: str | None,
    as_json: bool,
    session_dir: str | None,
) -> None:
    """Compare what context policies cost and keep, with no model calls.

    Each --middleware, --window and --compact-tokens is one policy. With none, everything is sent.
    """
    from harness.inspection import replay_sync

    snapshot, results = load_agent(session_dir, id, child), []
    for name, middleware in _policies(apps, window, compact_tokens).items():
        result = replay_sync(snapshot, middleware, context_window=context_window)
        shares = {text: result.share_with(text) for text in texts}
        results.append({"policy": name, **result.to_json(), "texts": shares})
    if as_json:
        click.echo(json.dumps(results if results[1:] else results[0], indent=2))
    elif results[0]["requests"]:
        click.echo(printable("\n".join([*_table(results, texts), *_notes(results, texts)])))
    else:
        click.echo(f'"{id}" has no replies yet, so there is nothing to replay.')


def _policies(
    apps: Sequence[str], window: int | None, compact_tokens: int | None
) -> Mapping[str, Sequence[ContextMiddleware]]:
    from harness.middleware import AutoCompact, SlidingWindow

    policies = {app: config.load_middleware(app) for app in apps}
    if window:
        policies[f"--window {window}"] = [SlidingWindow(window)]
    if compact_tokens:
        policies[f"--compact-tokens {compact_tokens}"] = [AutoCompact(compact_tokens)]
    return policies or {"Send everything": []}


def _table(results: Sequence[Figures], texts: Sequence[str]) -> list[str]:
    cells = [_cells(each) for each in results]
    rows = [["Policy", *(each["policy"] for each in results)]]
    rows += [[label, *(column[label] for column in cells)] for label in cells[0]]
    for text in dict.fromkeys(texts):
        rows += [[f'Has "{one_line(text, 24)}"', *(_share(r["texts"][text]) for r in results)]]
    return columns(rows)


def _cells(result: Figures) -> dict[str, str]:
    def share(name: str) -> str:
        has_views = len(result["invalid_views"]) < result["requests"]
        return _share(result[name] if has_views else None)

    return {
        "Requests": f"{result['requests']:,}",
        "Summaries": f"{result['summary_requests']:,}",
        "Invalid views": f"{len(result['invalid_views']):,}",
        "Largest view": f"{result['largest_view']:,} tokens",
        "Tokens sent": f"{result['tokens_sent']:,}",
        "Cached": share("cached_share"),
        "Cost": share("relative_cost"),
        "User's words": share("user_share"),
        "Paths": share("return_share"),
    }


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _notes(results: Sequence[Figures], texts: Sequence[str]) -> Iterator[str]:
    yield "\nCost is a share of sending everything. The rows below it are what requests still held:"
    yield "the user's earlier messages, and the paths that calls returned to."
    if any(each["summary_requests"] for each in results):
        yield "Summaries are filler here, so a real one may keep more."
    for text in texts:
        if all(each["texts"][text] is None for each in results):
            yield f'"{one_line(text)}" is in no request, and in no message before one.'
    for each in results:
        for view in each["invalid_views"][:_MOST_NAMED]:
            yield f"{each['policy']}, before message {view['position']}: {view['problem']}"
