"""Asks the user whether the command that an agent proposed is to be the run's check."""

from __future__ import annotations

from typing import Any

from harness.workflows.definition.spec import AgentNode, ConfirmCheckNode, HumanNode
from harness.workflows.state import RunState
from harness.workflows.verification import OPT_OUT, try_checks
from harness.workflows.visit import Ending, NodeFailed, Succeeded, Visit

from . import human

PROPOSE = (
    "Also answer with `check`: one line of shell that runs the project's own checks from the "
    "repository's top, such as `pytest -q` or `make test`. It gets no network, and the project's "
    "virtual environment is on its PATH. Leave it empty if the project has no checks."
)
_MAX_CHARACTERS = 500
_OTHER_WAYS = f"Resume the run with --check and a command of your own. {OPT_OUT}"


async def perform(node: ConfirmCheckNode, visit: Visit) -> Ending:
    run = visit.run
    if run.state.checks.is_decided:  # By a flag, while the question waited.
        await run.store(run.state.but(question=None))
        return Succeeded()
    output = visit.to(node.proposed_by).state.output
    command = str(output.get("check", "")).strip() if isinstance(output, dict) else ""
    # The user must be able to see all that would run.
    if not (command and command.isprintable() and len(command) <= _MAX_CHARACTERS):
        return NodeFailed(
            f'"{node.proposed_by}" proposed no usable check. {_OTHER_WAYS}', final=True
        )
    literal = command.replace("${{", "$${{")
    question = HumanNode(
        id=node.id,
        question=f"Check each change with this command?\n{literal}",
        choices=("yes", "no"),
        timeout=node.timeout,
    )
    ending = await human.perform(question, visit)
    if not visit.attempt.notes:
        return ending
    if visit.attempt.notes["answer"] != "yes":
        return NodeFailed(f"You declined the check `{command}`. {_OTHER_WAYS}", final=True)
    await try_checks(run, [command])
    return Succeeded()


def is_to_propose(agent: AgentNode, state: RunState) -> bool:
    return not state.checks.is_decided and any(
        isinstance(node, ConfirmCheckNode) and node.proposed_by == agent.id
        for node in state.workflow.nodes
    )


def with_check(schema: dict[str, Any] | None) -> dict[str, Any]:
    """The schema of an agent's answer, with a field for its proposal."""
    schema = schema or {}
    return schema | {
        "properties": {**schema.get("properties", {}), "check": {"type": "string"}},
        "required": [*dict.fromkeys([*schema.get("required", ()), "check"])],
    }
