"""A full-text index, in memory, over a list of texts that grows at its end."""

from __future__ import annotations

import math
import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .words import Spellings, indexable

PASSAGE_CHARS = 2_000
EXCERPT_CHARS = 200

# A row's id is its text's number, among those that aren't empty, times this, plus its offset.
# It is odd, because multiples of a power of two collide as the keys of a dict.
_STRIDE = 2**32 + 1
_NEIGHBOURS = (-2 * _STRIDE, -_STRIDE, _STRIDE, 2 * _STRIDE)
_NEIGHBOUR_WEIGHT = 0.5
# The start of a text, which counts for its neighbours too. The two are about as long.
_HEAD_WORDS, _HEAD_CHARS = 100, 600
_K1, _B = 1.2, 0.75  # BM25's usual constants.
_MAX_PHRASE_WORDS = 16

_OPTIONS = "content='', columnsize={}, tokenize='porter unicode61 remove_diacritics 2'"
_TABLES = f"""
CREATE VIRTUAL TABLE passages USING fts5(text, {_OPTIONS.format(0)});
INSERT INTO passages(passages, rank) VALUES ('hashsize', {2**24});  -- Fewer merges.
CREATE VIRTUAL TABLE passage_words USING fts5vocab(passages, instance);
CREATE VIRTUAL TABLE scratch USING fts5(text, {_OPTIONS.format(1)});
CREATE VIRTUAL TABLE scratch_words USING fts5vocab(scratch, instance);
"""
_PLACES_OF_WORD = "SELECT doc, offset FROM passage_words WHERE term = ?"
_PLACES_IN_PHRASE = """
SELECT doc, offset - ? AS offset FROM passage_words
WHERE term = ? AND doc IN (SELECT rowid FROM passages WHERE passages MATCH ?)
"""
_COUNTS = f"SELECT doc, count(*), sum(offset < {_HEAD_WORDS}) FROM ({{}}) GROUP BY doc"


class Index:
    """A full-text index of a transcript.

    Long texts are indexed in passages, so that a match has a place and size is no handicap.
    FTS5 finds the words. The ranking is done here, because for FTS5 to count a text for its four
    neighbours, it would have to index every text five times.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._texts: list[str] = []
        self._positions: list[int] = []
        """Of the texts that aren't empty."""
        self._lengths: dict[int, int] = {}
        """Of each row, with the starts of its neighbours."""
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close).atexit = False
        self._db.executescript(_TABLES)

    def update(self, texts: list[str]) -> None:
        """Hold exactly these texts. If they continue the last ones, only the new are read."""
        old, self._texts = self._texts, []  # After an interruption, the next update starts anew.
        with self._db:
            if not old or texts[: len(old)] != old:
                self._db.execute("INSERT INTO passages(passages) VALUES ('delete-all')")
                old, self._positions, self._lengths = [], [], {}
            held = len(self._positions)
            insert = "INSERT INTO passages(rowid, text) VALUES (?, ?)"
            self._db.executemany(insert, self._new_rows(texts, len(old)))
        self._measure_first_rows(texts, since=max(0, held - 2))
        self._texts = texts

    def passages(self, phrases: Sequence[str]) -> Iterator[tuple[int, int]] | None:
        """The position and offset of each match, if any. Those with every phrase lead."""
        scores: dict[int, float] = defaultdict(float)
        holders = []
        for phrase in phrases:
            counts = self._counts(phrase)
            holders.append({row for row, _, _ in counts})
            self._add_bm25(scores, self._with_neighbours(counts))
        ranked = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
        ranked.sort(key=set.intersection(*holders).__contains__, reverse=True)
        places = ((self._positions[row // _STRIDE], row % _STRIDE) for row in ranked)
        return places if ranked else None

    def best_excerpt(self, passage: str, phrases: Sequence[str]) -> int:
        """Where the passage's best excerpt starts. FTS5 picks it, as only it knows the stems."""
        starts = range(0, len(passage), EXCERPT_CHARS // 2)
        known = Spellings()
        rows = [(at, indexable(passage[at : at + EXCERPT_CHARS], known)) for at in starts]
        with self._in_scratch(rows):
            best = self._db.execute(
                "SELECT rowid FROM scratch WHERE scratch MATCH ? ORDER BY rank, rowid",
                (" OR ".join(phrases),),
            ).fetchall()
        return best[0][0] if best else 0

    def _new_rows(self, texts: list[str], since: int) -> Iterator[tuple[int, str]]:
        """Passages overlap, so that a word cut by one is whole in the next."""
        known, step = Spellings(), PASSAGE_CHARS - EXCERPT_CHARS
        for position, text in enumerate(texts[since:], since):
            if not text:
                continue
            row = len(self._positions) * _STRIDE
            self._positions.append(position)
            yield row, indexable(text[:PASSAGE_CHARS], known)
            if len(text) > PASSAGE_CHARS:
                for start in range(step, len(text) - EXCERPT_CHARS, step):
                    self._lengths[row + start] = len(passage := text[start : start + PASSAGE_CHARS])
                    yield row + start, indexable(passage, known)

    def _measure_first_rows(self, texts: list[str], since: int) -> None:
        """Each is as long as its passage, and the starts of two texts on each side."""
        first = max(0, since - 2)
        sizes = [len(texts[position]) for position in self._positions[first:]]
        heads = [0, 0, *(size if size < _HEAD_CHARS else _HEAD_CHARS for size in sizes), 0, 0]
        for at in range(since - first, len(sizes)):
            near = heads[at] + heads[at + 1] + heads[at + 3] + heads[at + 4]
            self._lengths[(first + at) * _STRIDE] = min(sizes[at], PASSAGE_CHARS) + near

    def _counts(self, phrase: str) -> list[tuple[int, int, int]]:
        """Each row that has the phrase, how often, and how often near its start."""
        with self._in_scratch([(0, phrase)]):
            found = self._db.execute("SELECT offset, term FROM scratch_words ORDER BY offset")
            stems = found.fetchall()[:_MAX_PHRASE_WORDS]
        if len(stems) > 1:
            places = " INTERSECT ".join([_PLACES_IN_PHRASE] * len(stems))
            values = [value for stem in stems for value in (*stem, phrase)]
        else:
            places, values = _PLACES_OF_WORD, [stems[0][1] if stems else ""]
        return self._db.execute(_COUNTS.format(places), values).fetchall()

    def _with_neighbours(self, counts: list[tuple[int, int, int]]) -> dict[int, float]:
        weighed: dict[int, float] = defaultdict(float)
        for row, count, in_head in counts:
            weighed[row] += count
            if in_head and not row % _STRIDE:
                for distance in _NEIGHBOURS:
                    if row + distance in self._lengths:
                        weighed[row + distance] += in_head * _NEIGHBOUR_WEIGHT
        return weighed

    def _add_bm25(self, scores: dict[int, float], counts: dict[int, float]) -> None:
        lengths = self._lengths
        rarity = max(1e-6, math.log((len(lengths) - len(counts) + 0.5) / (len(counts) + 0.5)))
        per_char = _K1 * _B * len(lengths) / max(1, sum(lengths.values()))
        for row, count in counts.items():
            scores[row] += rarity * count / (count + _K1 * (1 - _B) + per_char * lengths[row])

    @contextmanager
    def _in_scratch(self, rows: Sequence[tuple[int, str]]) -> Iterator[None]:
        try:
            self._db.executemany("INSERT INTO scratch(rowid, text) VALUES (?, ?)", rows)
            yield
        finally:
            self._db.rollback()
