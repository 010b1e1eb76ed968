"""A workflow file as frozen data. Times are in milliseconds.

`loader.load_workflow` gives one that has passed the static checks. It holds its prompts and
round-trips through JSON, so a run can keep its own copy. Fields marked "template" may hold `${{
references }}`, which `substitution` fills in.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    model_validator,
)

from harness.core.errors import ConfigError

DEFAULT_PROVIDER = "harness"
BRANCH = "branch"
"""As `validates`: all that the run has committed. No node may have this id."""

MAX_ATTEMPTS = 10
MAX_ITEMS = 100
MAX_TIMEOUT = 365 * 24 * 3_600_000

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=64)]
Text = Annotated[str, Field(min_length=1)]
Milliseconds = Annotated[StrictInt, Field(gt=0, le=MAX_TIMEOUT)]


class WorkflowPart(BaseModel):
    """The base of the models of a workflow file. They are frozen, and refuse unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        serialize_by_alias=True,
        validate_by_name=True,
        allow_inf_nan=False,
    )


class Input(WorkflowPart):
    """A value that a run is started with. It is required unless it has a default."""

    description: str = ""
    default: JsonValue = None


class Defaults(WorkflowPart):
    """What applies to a node that doesn't say otherwise."""

    timeout: Milliseconds = 1_800_000
    """For each attempt of a node that has none of its own."""
    provider: Text = DEFAULT_PROVIDER


class WorkspaceSpec(WorkflowPart):
    """Where a run works, and which otherwise rejected paths it may commit."""

    isolation: Literal["worktree", "inline"] = "worktree"
    allow_paths: tuple[Text, ...] = ()
    """Patterns of paths that a ChangeSet may hold although they would be rejected."""


class Outcome(WorkflowPart):
    """What a successful run leaves behind."""

    type: Literal["none", "branch", "pull_request"] = "none"


class Condition(WorkflowPart):
    """One test of `value` (template). `empty` is true of null, "", [] and {}."""

    value: Text
    equals: JsonValue = None
    not_equals: JsonValue = None
    one_of: tuple[JsonValue, ...] | None = None
    empty: StrictBool | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        tests = (self.equals, self.not_equals, self.one_of, self.empty)
        if sum(test is not None for test in tests) != 1:
            raise ValueError("needs exactly one of equals, not_equals, one_of and empty")
        return self


class Guard(Condition):
    """What must hold of an agent's answer. Otherwise the attempt is rejected with `feedback`."""

    feedback: Text | None = None
    """Template."""


class Retry(WorkflowPart):
    """How often an attempt that failed or was rejected is repeated, and from which node.

    With `from`, a rejection (a failed guard, a command's exit code) goes back to that earlier agent
    node instead: it runs again with the feedback appended to its prompt and its files still in
    place, and so does all that depends on it, up to this node. `max_attempts` counts the attempts
    of this node, the first included, and anew for each item of a foreach.
    """

    max_attempts: Annotated[StrictInt, Field(ge=1, le=MAX_ATTEMPTS)] = 1
    from_: Name | None = Field(default=None, alias="from")


class BaseNode(WorkflowPart):
    """What all nodes have. One is ready when all of `depends_on` have succeeded or were skipped.

    The first ready node in declared order runs. If one of `when` does not hold, it is skipped. So
    is a node whose `validates` or `changes` was skipped. A node out of attempts fails the run.
    """

    id: Name
    description: str = ""
    depends_on: tuple[Name, ...] = ()
    when: tuple[Condition, ...] = ()


class AgentNode(BaseNode):
    """One agent session for each attempt. Output: the object that `output` describes, or text."""

    type: Literal["agent"] = "agent"
    command: Text | None = None
    """The name of a Markdown prompt. Loading puts its text into `prompt`."""
    prompt: str = ""
    """Template. Never empty once loaded."""
    output: dict[str, JsonValue] | None = None
    """A JSON Schema of an object."""
    access: Literal["read", "write"] = "read"
    """A writing node yields a ChangeSet. A reading one may run checks, but must change nothing."""
    validates: Name | None = None
    """A writing node, or `BRANCH`. The runtime appends the path list and a scratch folder to the
    prompt, and checks the ChangeSet before and after."""
    guards: tuple[Guard, ...] = ()
    provider: Text | None = None
    model: Text | None = None
    requires: tuple[Text, ...] = ()
    """Capabilities that the provider must declare."""
    timeout: Milliseconds | None = None
    retry: Retry = Retry()


class CommandNode(BaseNode):
    """A program, run with no shell in the workspace. Any exit code but 0 is a rejection.

    Output: {"exit_code", "stdout", "stderr"}.
    """

    type: Literal["command"] = "command"
    command: tuple[str, ...] = Field(min_length=1)
    """Templates."""
    timeout: Milliseconds | None = None
    retry: Retry = Retry()


class ChecksNode(BaseNode):
    """Runs the project's checks on the ChangeSet of the node `changes`.

    Any exit code but 0 is a rejection. It is skipped in a run that goes without checks.
    Output: {"commands", "changes"}, which is the id of the ChangeSet that passed.
    """

    type: Literal["checks"] = "checks"
    changes: Name
    timeout: Milliseconds | None = None
    """For each command."""
    retry: Retry = Retry()


class ConfirmCheckNode(BaseNode):
    """Asks whether the run's check is to be the command that the agent `proposed_by` proposes.

    It is skipped, and that agent proposes nothing, in a run that has checks or goes without.
    """

    type: Literal["confirm_check"] = "confirm_check"
    proposed_by: Name
    timeout: Milliseconds


class HumanNode(BaseNode):
    """A question. Output: {"answer", "expired"}. The answer is any JSON, or one of `choices`."""

    type: Literal["human"] = "human"
    question: Text
    """Template."""
    choices: tuple[Text, ...] = ()
    timeout: Milliseconds
    fallback: JsonValue = None
    """The answer once the time is up. With None, the run fails then."""


class CommitNode(BaseNode):
    """Commits the ChangeSet of the node `changes`. Output: {"commit", "paths"}.

    An empty ChangeSet makes no commit, and "commit" is None.
    """

    type: Literal["commit"] = "commit"
    changes: Name
    message: Text
    """Template."""


class PullRequestNode(BaseNode):
    """Pushes the branch and opens a draft pull request, or updates the branch's open one.

    Output: {"repository", "number", "url", "base", "head", "commit"}.
    """

    type: Literal["pull_request"] = "pull_request"
    title: Text | None = None
    """Template, as are `body` and `base`. With None, an open pull request keeps what it has, and
    a new one gets the task's first line, no body, and the branch that the run started from."""
    body: str | None = None
    base: Text | None = None
    timeout: Milliseconds | None = None
    retry: Retry = Retry()


class CancelNode(BaseNode):
    """Ends the run as cancelled."""

    type: Literal["cancel"] = "cancel"
    reason: Text
    """Template."""


Step = Annotated[
    AgentNode | CommandNode | ChecksNode | HumanNode | CommitNode | CancelNode,
    Field(discriminator="type"),
]


class ForeachNode(BaseNode):
    """Runs `steps` in the order written, for each item. Output: a list of {step id: its output}.

    More than `max_items` fails the node before any step. Ids are unique in the whole file.
    """

    type: Literal["foreach"] = "foreach"
    items: Text | list[JsonValue]
    """Template: a lone reference to a list, or a list."""
    max_items: Annotated[StrictInt, Field(ge=1, le=MAX_ITEMS)]
    steps: tuple[Step, ...] = Field(min_length=1)


Node = Annotated[
    AgentNode
    | CommandNode
    | ChecksNode
    | ConfirmCheckNode
    | HumanNode
    | CommitNode
    | CancelNode
    | PullRequestNode
    | ForeachNode,
    Field(discriminator="type"),
]


class Workflow(WorkflowPart):
    """A whole workflow: its inputs, its nodes and what it leaves behind."""

    version: Literal[2]
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=64)]
    description: str = ""
    inputs: dict[Name, Input] = {}
    defaults: Defaults = Defaults()
    workspace: WorkspaceSpec = WorkspaceSpec()
    outcome: Outcome = Outcome()
    nodes: tuple[Node, ...] = Field(min_length=1)

    def walk(self) -> Iterator[Node]:
        """Every node in declared order, each foreach followed by its steps."""
        for node in self.nodes:
            yield node
            if isinstance(node, ForeachNode):
                yield from node.steps

    def provider_of(self, node: AgentNode) -> str:
        return node.provider or self.defaults.provider

    def timeout_of(
        self, node: AgentNode | CommandNode | ChecksNode | HumanNode | PullRequestNode
    ) -> int:
        return node.timeout or self.defaults.timeout

    def bind_inputs(self, given: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """The given inputs over the defaults. An unknown or missing one is a ConfigError."""
        declared = {"task": Input(default=""), **self.inputs}
        if unknown := [name for name in given if name not in declared]:
            raise ConfigError(
                f'Workflow "{self.name}" has no input {", ".join(unknown)}. '
                f"Its inputs are: {', '.join(declared)}."
            )
        bound = {name: given.get(name, input_.default) for name, input_ in declared.items()}
        if missing := [name for name, value in bound.items() if value is None]:
            raise ConfigError(f'Workflow "{self.name}" needs a value for: {", ".join(missing)}.')
        return bound
