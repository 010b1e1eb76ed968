"""What a run does with git (2.36 or later) and GitHub (through `gh`).

    checkout = plan_checkout(".", slug)            # changes nothing: store it, then open it
    checkout = without_unpushed(checkout)          # if it is to be delivered
    open_checkout(checkout)                        # again on every resume
    baseline = take_baseline(checkout)             # store it, and keep it until the next commit
    ...                                            # an agent works in checkout.path
    changes = capture(checkout, baseline)          # store it
    verify(checkout, changes)                      # before and after a validator
    commit(checkout, changes, "Add JSON export")
    deliver(checkout, title="Add JSON export", body="...")
    release_checkout(checkout)

To fix a pull request, give `plan_checkout` the `.pull_request` of `read_review(".", number)`.

Records are frozen pydantic models. Every function blocks, and may be called again after a kill.
"""

from .changes import Baseline, ChangeSet, FileChange, capture, take_baseline, verify, verify_head
from .checkouts import Checkout, open_checkout, plan_checkout, release_checkout, repository_root
from .commits import commit, committed_paths, diff_of
from .delivery import check_delivery, deliver, verify_remote_head
from .errors import (
    ChangesDriftedError,
    ChangesRejectedError,
    GitError,
    HeadMovedError,
    NoRepositoryError,
    PullRequestBusyError,
)
from .github import PullRequest, read_review
from .ignored_work import reject_ignored_work
from .uncommitted import only_copies, release_keeping_work, set_aside
from .unpushed import without_unpushed

__all__ = [
    "Baseline",
    "ChangeSet",
    "ChangesDriftedError",
    "ChangesRejectedError",
    "Checkout",
    "FileChange",
    "GitError",
    "HeadMovedError",
    "NoRepositoryError",
    "PullRequest",
    "PullRequestBusyError",
    "capture",
    "check_delivery",
    "commit",
    "committed_paths",
    "deliver",
    "diff_of",
    "only_copies",
    "open_checkout",
    "plan_checkout",
    "read_review",
    "reject_ignored_work",
    "release_checkout",
    "release_keeping_work",
    "repository_root",
    "set_aside",
    "take_baseline",
    "verify",
    "verify_head",
    "verify_remote_head",
    "without_unpushed",
]
