"""What AutoCompact keeps beside a summary, with no model: the user's words, and a ledger of calls.

The state holds positions and no text. The text is made from the view that AutoCompact is given, so
it has only what earlier middleware lets through today.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel, ConfigDict

from harness.core.context import Context
from harness.core.messages import Message

from .clipping import hint_for
from .ledger import Entry, entries_of, gist, ledger_lines
from .trimming import index_of
from .view_scan import scanned

_LEDGER = "[History: what tools were called on, with or without success]"
_WORDS = "[History: what the user said earlier, oldest first. This is not the current request.]"
_END = "[End of the history]"
"""Some servers join a user's messages, which would make the current request its last line."""
_CLIP_SIZES = (300, 600, 1_200, 4_000)
_SHARE_OF_NAMES = 1 / 3
_SHARE_OF_GISTS = 1 / 10
_MOST_MESSAGES = 5_000
"""How far back a compaction looks, so that its cost doesn't grow with the session."""

Lines = Iterable[tuple[int, str]]
"""Lines of the history, newest first, each with the position of its message."""


class KeptHistory(BaseModel):
    """Which of the messages before position `through` are quoted or in the ledger."""

    model_config = ConfigDict(frozen=True)

    through: int = 0
    words_from: int = 0
    chars: int = 0
    """The size to which each of the user's messages is clipped."""
    names_from: int = 0
    gists_from: int = 0
    request: tuple[int, ...] = ()
    """The user's messages that were the current request then. They stay in their place until the
    next compaction, since quoting them when their turn ends would miss the prompt cache."""

    @classmethod
    def within(
        cls, tokens: float, messages: list[Message], through: int, ctx: Context
    ) -> KeptHistory:
        """The newest of the history that fits.

        Names get a third of the room, and the user's words the rest. What those leave goes to
        more names, and then to a few of the other calls.
        """
        if not tokens:
            return cls()
        stop = index_of(through, messages, 0, len(messages))
        older = _stored(messages[max(0, stop - _MOST_MESSAGES) : stop])
        request = tuple(
            each.position or 0
            for each in older
            if (each.position or 0) >= ctx.request_start and _is_said(each)
        )
        room = _Room(through, ctx)
        tokens -= room.size(_END)
        _, for_names = room.fit(_ledger(older, names=True), tokens * _SHARE_OF_NAMES, _LEDGER)
        chars, (words_from, for_words) = _CLIP_SIZES[0], (through, 0)
        for size in _CLIP_SIZES:
            start, used = room.fit(_words(older, request, size, ctx), tokens - for_names, _WORDS)
            if start > words_from:  # Longer quotes never cost an older message its place.
                break
            chars, words_from, for_words = size, start, used
        names_from, for_names = room.fit(_ledger(older, names=True), tokens - for_words, _LEDGER)
        left = min(tokens - for_words - for_names, tokens * _SHARE_OF_GISTS)
        gists_from, _ = room.fit(_ledger(older, names=False), left, _LEDGER)
        return cls(
            through=through,
            words_from=words_from,
            chars=chars,
            names_from=names_from,
            gists_from=gists_from,
            request=request,
        )

    def text(self, messages: list[Message], ctx: Context) -> str:
        """The ledger and the user's words under their headings, or "" if there are none."""
        if not self.through:
            return ""

        def scan(text: str | None, start: int, stop: int) -> str:
            return self._write(messages, ctx) if text is None else text

        return scanned(messages, ctx, scan, name="history", settings=(self, ctx.recall_tool))

    def _write(self, messages: list[Message], ctx: Context) -> str:
        stop = index_of(self.through, messages, 0, len(messages))

        def since(position: int) -> list[Message]:
            return _stored(messages[index_of(position, messages, 0, stop) : stop])

        calls = [
            *_entries(since(self.gists_from), names=False),
            *_entries(since(self.names_from), names=True),
        ]
        words = [line for _, line in _words(since(self.words_from), self.request, self.chars, ctx)]
        sections = {
            _LEDGER: ledger_lines(entry for _, entry in reversed(calls)),
            _WORDS: words[::-1],
        }
        texts = ["\n".join([heading, *lines]) for heading, lines in sections.items() if lines]
        return "\n\n".join(texts) + f"\n{_END}" if texts else ""


def without_history(summary: str) -> str:
    """A summary, as far as any copy of the history that a weak model went on to make."""
    return summary.partition(_LEDGER)[0].partition(_WORDS)[0]


class _Room:
    """Measures how much of the history fits a number of tokens."""

    def __init__(self, through: int, ctx: Context) -> None:
        self._through, self._ctx = through, ctx
        self._framing = ctx.count_tokens([Message.user("")])
        self._sizes: dict[str, int] = {}

    def fit(self, lines: Lines, tokens: float, heading: str) -> tuple[int, int]:
        """The position from which the lines fit under the heading, and the tokens they take."""
        start, used, total = self._through, 0, self.size(heading)
        for position, line in lines:
            if total + self.size(line) > tokens:
                return max(start, position + 1), used  # Not a part of a message's lines.
            total += self.size(line)
            start, used = position, total
        return start, used

    def size(self, line: str) -> int:
        if line not in self._sizes:
            self._sizes[line] = self._ctx.count_tokens([Message.user(f"{line}\n")]) - self._framing
        return self._sizes[line]


def _stored(messages: Iterable[Message]) -> list[Message]:
    stored = (each for each in messages if each.position is not None)
    return [each for each in stored if each.role != "tool" or each.is_users_answer]


def _is_said(message: Message) -> bool:
    """Whether these are the user's own words, and nothing else keeps them in the view."""
    return message.role == "user" and not (message.injected or message.pinned)


def _words(older: Sequence[Message], request: Sequence[int], chars: int, ctx: Context) -> Lines:
    """What the user said. Words that were said twice are given once."""
    seen, answers = set(), {}
    for each in reversed(older):
        if each.is_users_answer and not each.pinned:
            answers[each.tool_call_id] = each
        for call in reversed(each.tool_calls):
            if answer := answers.get(call.id):
                question = gist(str(call.args.get("question", "")))
                yield each.position or 0, f"- (asked: {question}) {_quoted(answer, chars, ctx)}"
        said = (each.name, each.text)
        if _is_said(each) and said not in seen and each.text and each.position not in request:
            seen.add(said)
            speaker = f"{each.name}: " if each.name else ""
            yield each.position or 0, f"- {speaker}{_quoted(each, chars, ctx)}"


def _quoted(message: Message, chars: int, ctx: Context) -> str:
    """The text, or `chars` of its start and its end. The mark is short, as there may be dozens."""
    text, end = message.text, chars // 4
    if len(text) <= chars:
        return text
    return min(text, f"{text[: chars - end]} […{hint_for(message, ctx)}] {text[-end:]}", key=len)


def _ledger(older: Sequence[Message], *, names: bool) -> Lines:
    """A line for each entry. Those about one subject will be joined, so this counts too much."""
    subjects = set()
    for position, entry in _entries(older, names=names):
        yield position, f", {entry.tool}" if entry.subject in subjects else ledger_lines([entry])[0]
        subjects.add(entry.subject)


def _entries(older: Sequence[Message], *, names: bool) -> Iterator[tuple[int, Entry]]:
    """Each entry of one kind once, newest first, with the position of its last call."""
    seen = set()
    for each in reversed(older):
        for entry in reversed(entries_of(each)):
            if entry.is_name == names and entry not in seen:
                seen.add(entry)
                yield each.position or 0, entry
