"""What context policies cost and keep: python -m tests.benchmarks.context_cost FILE

FILE holds OpenAI messages: one conversation as JSON, or one a line. The exit code is 1 if
AutoCompact misses a target; those for cache and cost suit only sessions far over the budget.
"""

import argparse
import json
import sys
from pathlib import Path

from harness.core.tokens import Meter
from harness.inspection import Replay, Retention, replay_sync
from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow
from harness.sessions import from_openai, to_openai

LEAST_CACHED, MOST_COST, LEAST_WORDS, LEAST_PATHS = 0.9, 0.2, 0.85, 0.97


def conversations(path):
    text = path.read_text(encoding="utf-8-sig")
    for piece in text.strip().split("\n") if path.suffix == ".jsonl" else [text]:
        data = json.loads(piece)
        yield from_openai(data["messages"] if isinstance(data, dict) else data)


def total(replays):
    summed = ("requests", "summary_requests", "tokens_sent", "cached_tokens", "cost", "full_cost")
    return Replay(
        **{name: sum(getattr(each, name) for each in replays) for name in summed},
        largest_view=max(each.largest_view for each in replays),
        invalid_views=tuple(view for each in replays for view in each.invalid_views),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--tokens", type=int, default=16_000)
    parser.add_argument("--summary-tokens", type=int, default=1_000)
    parser.add_argument("--as-json", action="store_true", help="count each message's whole JSON")
    args = parser.parse_args()
    if args.as_json:
        Meter._count_message = lambda _, message: len(json.dumps(to_openai([message]))) // 4
    snapshots = list(conversations(args.file))
    policies = {
        "Send everything": [],
        "Trim on every request": [SlidingWindow(tokens=args.tokens, cut_to=1)],
        "Cut to half": [SlidingWindow(tokens=args.tokens)],
        "AutoCompact, summary alone": [AutoCompact(args.tokens, kept_share=0)],
        "Clear, then AutoCompact": [ClearToolResults(args.tokens // 2), AutoCompact(args.tokens)],
        "AutoCompact": [AutoCompact(args.tokens)],
    }
    print("| Policy | Summaries | Tokens sent | Cached | Cost | Relative | User's words | Paths |")
    print("|---" * 8 + "|")
    for name, middleware in policies.items():
        options = {"summary_tokens": args.summary_tokens}
        replays = [replay_sync(snapshot, middleware, **options) for snapshot in snapshots]
        kept = sum((each.kept for each in replays), Retention())
        r = total(replays)
        print(
            f"| {name} | {r.summary_requests} | {r.tokens_sent / 1e6:.2f} M | {r.cached_share:.1%} "
            f"| {r.cost / 1e6:.2f} M | {r.relative_cost:.1%} | {kept.user_share:.1%} "
            f"| {kept.return_share:.1%} |"
        )
    targets = {
        "no invalid view": not r.invalid_views,
        "no oversized view": r.largest_view <= args.tokens,
        f"at least {LEAST_CACHED:.0%} cached": r.cached_share >= LEAST_CACHED,
        f"at most {MOST_COST:.0%} of the cost": r.relative_cost <= MOST_COST,
        f"at least {LEAST_WORDS:.0%} of the user's words": kept.user_share >= LEAST_WORDS,
        f"at least {LEAST_PATHS:.0%} of the paths": kept.return_share >= LEAST_PATHS,
    }
    for target, met in targets.items():
        print(f"AutoCompact, {target}: {'met' if met else 'MISSED'}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
