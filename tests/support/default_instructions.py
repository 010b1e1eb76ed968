"""For tests of what else a request holds."""

import re

_DEFAULT = re.compile(r"(?s)(\n\n)?You work on the files in .*?\nPaths are relative [^\n]*")


def without_default_instructions(contents):
    """The contents of a request's messages, less the text about the folder."""
    first, *rest = contents
    if not (isinstance(first, str) and _DEFAULT.search(first)):
        return [first, *rest]
    own = _DEFAULT.sub("", first).removeprefix("\n\n")
    return [own, *rest] if own else rest
