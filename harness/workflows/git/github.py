"""Pull requests on github.com, through `gh`, for the remote called origin."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from harness.safety.paths import StrPath

from .errors import GitError
from .programs import as_bytes, run

REMOTE = "origin"
MAX_TITLE_CHARS = 256
MAX_BODY_CHARS = 65_536

_URL = re.compile(
    r"(?:https://(?:[^/@\s?#\\]+@)?github\.com/|(?:git@)?github\.com:/?"
    r"|ssh://git@(?:github\.com(?::22)?|ssh\.github\.com:443)/)(\w[\w-]*/[\w.-]+?)(?:\.git)?/?",
    re.ASCII | re.IGNORECASE,
)
_FIELDS = "number,url,state,baseRefName,headRefName,headRefOid,isCrossRepository"


class PullRequest(BaseModel, frozen=True):
    """A pull request: `repository` is owner/name, and `commit` is the tip of the branch `head`."""

    repository: str
    number: int
    url: str
    base: str
    head: str
    commit: str = Field(pattern="^[0-9a-f]{40,64}$")


class Comment(BaseModel, frozen=True):
    """A review's summary, a remark in the conversation, or one on a `path` and `line`."""

    author: str
    body: str
    path: str | None = None
    line: int | None = None


class Review(BaseModel, frozen=True):
    """A pull request and what was said on it, resolved or not. Anyone may have written it."""

    pull_request: PullRequest
    title: str
    body: str
    comments: tuple[Comment, ...]


def read_review(folder: StrPath, number: int) -> Review:
    """An open pull request whose branch is in the repository itself, not in a fork."""
    if number < 1:
        raise GitError(f"{number} is not the number of a pull request.")
    github = GitHub.of(Path(folder))
    found = json.loads(github.pr("view", str(number), f"--json={_FIELDS},title,body"))
    if found["state"] != "OPEN":
        raise GitError(f"{found['url']} is {found['state'].lower()}. Give an open pull request.")
    if found["isCrossRepository"]:
        raise GitError(f"{found['url']} comes from a fork, and runs push only to {REMOTE}.")
    places = f"pulls/{number}/reviews", f"pulls/{number}/comments", f"issues/{number}/comments"
    comments = tuple(
        Comment(
            author=(said.get("user") or {}).get("login", "ghost"),
            body=said["body"],
            path=said.get("path"),
            line=said.get("line") or said.get("original_line"),
        )
        for place in places
        for said in github.items(place)
        if said.get("body") and said.get("state") != "PENDING"
    )
    return Review(
        pull_request=github.record(found),
        title=found["title"],
        body=found["body"],
        comments=comments,
    )


@dataclass(frozen=True)
class GitHub:
    """`gh` for one repository. Values go as --flag=value or on stdin, so none can be an option."""

    folder: Path
    repository: str

    @classmethod
    def of(cls, folder: Path) -> GitHub:
        keys = rf"^remote\.{REMOTE}\.(push)?url$"
        lines = run(["git", "config", "--get-regexp", keys], folder, ok=(0, 1)).splitlines()
        matches = [_URL.fullmatch(line.partition(" ")[2]) for line in lines]
        names = [match[1] for match in matches if match]
        # The address stays out of the message, because it may hold a token.
        if not all(matches) or len({name.lower() for name in names}) != 1:
            raise GitError(
                f'Pull requests need a remote "{REMOTE}" that fetches from and pushes to one '
                "repository on github.com. See: git remote -v"
            )
        return cls(folder, names[0])

    def gh(self, *args: str, stdin: bytes = b"") -> str:
        plain = {"NO_COLOR": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""}
        return run(["gh", *args], self.folder, stdin=stdin, env=plain)

    def pr(self, verb: str, *args: str, stdin: bytes = b"") -> str:
        return self.gh("pr", verb, f"--repo=github.com/{self.repository}", *args, stdin=stdin)

    def create(self, *options: str, title: str, body: str) -> str:
        options += (f"--title={_title(title)}", "--body-file=-")
        return self.pr("create", *options, stdin=_body(body))

    def edit(self, number: int, title: str | None, body: str | None) -> None:
        """What is None is left as it is.

        Not `gh pr edit`: before 2.82.1, as in Ubuntu 24.04, it also asks for classic projects,
        which GitHub refuses (https://github.com/annervisser/pr-cli/issues/410).
        """
        changes = {} if title is None else {"title": _title(title)}
        changes |= {} if body is None else {"body": _body(body).decode()}
        endpoint = f"repos/{self.repository}/pulls/{number}"
        options = "--hostname=github.com", "--method=PATCH", "--input=-"
        self.gh("api", endpoint, *options, stdin=json.dumps(changes).encode())

    def items(self, place: str) -> list[dict[str, Any]]:
        endpoint = f"repos/{self.repository}/{place}"
        lines = self.gh("api", endpoint, "--hostname=github.com", "--paginate", "--jq=.[]")
        return [json.loads(line) for line in lines.split("\n") if line]

    def from_branch(self, head: str) -> list[dict[str, Any]]:
        """The pull requests of a branch, open or not, apart from those of forks."""
        found = self.pr("list", f"--head={head}", "--state=all", "--limit=100", f"--json={_FIELDS}")
        return [each for each in json.loads(found) if not each["isCrossRepository"]]

    def record(self, found: dict[str, Any]) -> PullRequest:
        return PullRequest(
            repository=self.repository,
            number=found["number"],
            url=found["url"],
            base=found["baseRefName"],
            head=found["headRefName"],
            commit=found["headRefOid"],
        )


def _title(text: str) -> str:
    return " ".join(as_bytes(text).decode().split())[:MAX_TITLE_CHARS]


def _body(text: str) -> bytes:
    return as_bytes(text[:MAX_BODY_CHARS])
