"""Retrieval and speed: python -m tests.benchmarks.recall coding-session.json

The file is pi-mono's large-session.jsonl (MIT) as OpenAI-format messages. The questions are
model-labelled: each was written from the message whose position stands beside it. It uses public
names only, so it also runs against an earlier release.
"""

import json
import re
import sqlite3
import statistics
import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from harness import Message
from harness.sessions import from_openai
from harness.tools import search_transcript

QUESTIONS = {
    1: "Which selector did the user first ask to have ported?",
    61: "What type does the editor's border color expect?",
    193: "What is the constructor signature with the paddings?",
    260: "How many tokens were added for thinking level borders?",
    274: "What was wrong with truncating strings that hold ANSI codes?",
    301: "Why did user messages keep the old theme after a change?",
    339: "When did the user notice different colors in two terminals?",
    359: "What test did the user want for printing each color?",
    372: "Which escape sequence is used for numeric colors?",
    407: "Which colors did the user want toned down?",
    424: "What hex value did the user give for the accent?",
    489: "What should the footer use in place of muted?",
    509: "Can a link's text and URL be styled separately?",
    560: "What was the complaint about the brightness of thinking levels?",
    594: "What does the README's section on themes cover?",
    648: "What happens when the active theme's file is deleted?",
    680: "How was the system prompt changed?",
    755: "What crashed on restart with a bad theme?",
    785: "Where was the copy of the light theme created?",
    803: "Does the Text component support a foreground color?",
    853: "What replaced toolText?",
    881: "Which version were the packages bumped to?",
}


def full_text(message):
    calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
    return "\n".join([message.text, *calls])


def plain_bm25(transcript):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE plain USING fts5(text)")
    db.executemany(
        "INSERT INTO plain(rowid, text) VALUES (?, ?)", enumerate(map(full_text, transcript))
    )

    def ranked(question):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        rows = db.execute("SELECT rowid FROM plain WHERE plain MATCH ? ORDER BY rank", (words,))
        return [row for (row,) in rows]

    return ranked


def timed(transcript, query):
    start = time.process_time()
    search_transcript(transcript, query)
    return (time.process_time() - start) * 1000


def main(path):
    transcript = from_openai(json.loads(Path(path).read_text(encoding="utf-8"))).transcript
    searches = {
        "search_transcript": lambda query: [
            h.position for h in search_transcript(transcript, query)
        ],
        "plain BM25": plain_bm25(transcript),
    }
    for name, ranked in searches.items():
        for top in (1, 3, 10):
            found = sum(position in ranked(query)[:top] for position, query in QUESTIONS.items())
            print(f"{name}, top {top}: {found} of {len(QUESTIONS)}")

    long = [replace(message) for message in islice(cycle(transcript), 100_000)]
    print(f"First search of 100,000 messages: {timed(long, 'theme'):.0f} ms of CPU")
    later = []
    for question in QUESTIONS.values():
        long.append(Message.user(question))
        later.append(timed(long, question))
    print(f"Later ones, each after a new message: {statistics.median(later):.0f} ms (median)")


if __name__ == "__main__":
    main(sys.argv[1])
