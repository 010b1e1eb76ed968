"""Pushes a run's commits, never by force, and gives them one pull request."""

from __future__ import annotations

import re

from .checkouts import Checkout, tip_of
from .errors import GitError, HeadMovedError
from .github import REMOTE, GitHub, PullRequest
from .programs import Git, as_bytes
from .unpushed import verify_only_own_commits


def check_delivery(checkout: Checkout, *, base: str | None = None) -> None:
    """Raises now what would stop `deliver` later: the remote, the base, gh or its login."""
    github = GitHub.of(checkout.root)
    _base(checkout, base)
    github.from_branch(_head(checkout))
    verify_remote_head(checkout)


def verify_remote_head(checkout: Checkout) -> None:
    """Raises HeadMovedError unless the remote branch is where the run found it or put it."""
    git, head = Git(checkout.root), _head(checkout)
    own = git("rev-list", f"{checkout.start}..{tip_of(checkout)}", "--").split()
    found = _remote_tip(git, head)
    if found not in {checkout.start if checkout.pull_request else None, *own}:
        state = f"is at {found:.12}, which is not this run's commit" if found else "was deleted"
        raise HeadMovedError(
            f'The branch "{head}" on {REMOTE} {state}. Start a new run; this one\'s commits '
            f"are on {checkout.branch or 'HEAD'}."
        )


def deliver(
    checkout: Checkout,
    *,
    title: str | None = None,
    body: str | None = None,
    base: str | None = None,
    untitled: str = "",
) -> PullRequest:
    """Pushes to harness/<slug> (inline too), and opens a draft pull request or updates its own.

    `base` is by default the branch that the run started on. No commit but the run's own is
    published. A run that fixes a pull request pushes to that one's branch, and leaves its
    title and body as they are. Titles and bodies are cut to GitHub's limits.

    With no `title` or `body`, an open pull request keeps its own, and a new one is `untitled`.

    The branch is pushed as it stands, so call `verify_head` after the last agent has run.
    """
    github, git = GitHub.of(checkout.root), Git(checkout.root)
    head, tip, target = _head(checkout), tip_of(checkout), _base(checkout, base)
    fixing = checkout.pull_request
    if not fixing and tip == checkout.start:
        raise GitError("The run made no commit, so there is nothing to deliver.")
    if not as_bytes(title or "").strip():
        title = None
    verify_remote_head(checkout)
    verify_only_own_commits(checkout, target)
    existing = _open_pull_request(github, checkout)
    # The user's settings could otherwise send their tags and their submodules' commits along.
    only_this = "--no-follow-tags", "--recurse-submodules=no"
    git("push", *only_this, "--", REMOTE, f"{tip}:refs/heads/{head}")
    if _remote_tip(git, head) != tip:
        raise HeadMovedError(f'After the push, "{head}" on {REMOTE} is not at {tip:.12}.')
    if existing:
        if not fixing and (title, body) != (None, None):
            github.edit(existing.number, title, body)
        return existing.model_copy(update={"commit": tip})
    options = "--draft", f"--base={target}", f"--head={head}"
    title = title or (untitled if as_bytes(untitled).strip() else checkout.slug)
    said = github.create(*options, title=title, body=body or "")
    if not (url := re.search(r"https://\S+/pull/(\d+)", said)):
        raise GitError(f"gh gave no address for the new pull request: {said!r}. Resume the run.")
    return PullRequest(
        repository=github.repository,
        number=int(url[1]),
        url=url[0],
        base=target,
        head=head,
        commit=tip,
    )


def _open_pull_request(github: GitHub, checkout: Checkout) -> PullRequest | None:
    """The run's pull request, if it has one. One that a person closed is not replaced."""
    found = github.from_branch(_head(checkout))
    if checkout.pull_request:
        own = [each for each in found if each["number"] == checkout.pull_request.number]
        if not own:
            raise GitError(f"{checkout.pull_request.url} is no longer on {REMOTE}'s repository.")
    else:
        commits = Git(checkout.root)("rev-list", f"{checkout.start}..{tip_of(checkout)}", "--")
        own = [each for each in found if each["state"] == "OPEN" or each["headRefOid"] in commits]
    for each in own:
        if each["state"] == "OPEN":
            return github.record(each)
    if own:
        raise GitError(f"{own[0]['url']} is {own[0]['state'].lower()}. Reopen it, or start anew.")
    return None


def _head(checkout: Checkout) -> str:
    return checkout.pull_request.head if checkout.pull_request else f"harness/{checkout.slug}"


def _base(checkout: Checkout, base: str | None) -> str:
    if not (name := base or checkout.base):
        raise GitError("The run started on a detached HEAD. Name the pull request's base branch.")
    if not name.isprintable() or not _remote_tip(Git(checkout.root), name):
        raise GitError(f"The base branch {name!r} is not on {REMOTE}. Push it, or name another.")
    return name


def _remote_tip(git: Git, branch: str) -> str | None:
    ref = f"refs/heads/{branch}"
    # A pattern also matches longer names that end like it.
    lines = (line.partition("\t") for line in git("ls-remote", "--", REMOTE, ref).split("\n"))
    return next((commit for commit, _, name in lines if name == ref), None)
