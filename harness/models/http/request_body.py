"""Encoding only what is new in a request.

Most requests begin with the messages of the one before. Their bytes wait in the prompt's `scratch`
until the session's next request takes them, so a session holds one body and a model holds none.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from harness.core.messages import Message
from harness.core.model import Prompt
from harness.core.views import safe_cut


def encode_body(
    head: bytes,
    prompt: Prompt,
    start: int,
    key: Hashable,
    encode: Callable[[Sequence[Message]], bytes],
) -> bytes:
    """`head`, which opens a list in an object, with the messages from `start` on as its items.

    `encode` is given runs of whole groups, and puts a comma before each item.
    """
    messages = prompt.messages
    # The very last message may differ in each request, as the time does.
    settled = max(safe_cut(messages, len(messages) - 1), start)
    wanted = messages[start:settled]
    # To pop is atomic, so two threads never get the same bytes.
    earlier_key, earlier, data = prompt.scratch.pop(encode_body, (None, (), None))
    if earlier_key != key or wanted[: len(earlier)] != earlier:
        earlier, data = (), bytearray()
    data += encode(wanted[len(earlier) :])
    last, skip = encode(messages[settled:]), int(head.endswith(b"["))
    with memoryview(data) as known:
        body = b"".join((head, known[skip:], last if data else last[skip:], b"]}"))
    prompt.scratch[encode_body] = key, wanted, data
    return body
