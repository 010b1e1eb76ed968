"""A program, with no shell, and in the run's sandbox if the user chose one.

If the run's own process dies meanwhile, its effect is unknown. Resuming then runs it again from
the start, as a new attempt that costs no retry.
"""

from __future__ import annotations

from pydantic import JsonValue

from harness.workflows.active_run import blocking
from harness.workflows.definition.spec import CommandNode
from harness.workflows.endings import closed
from harness.workflows.processes import run_command
from harness.workflows.project import Toolchain
from harness.workflows.providers.shell_allowance import ShellAllowance
from harness.workflows.substitution import substitute_argv
from harness.workflows.visit import Ending, NodeFailed, Stopped, Succeeded, Visit, WorkRejected

_UNKNOWN = "The run was stopped while this ran, so its effect is unknown."


async def perform(node: CommandNode, visit: Visit) -> Ending:
    if visit.attempt.notes:
        state = visit.with_node(closed(visit, "interrupted", _UNKNOWN), status="pending")
        await visit.record("attempt_interrupted", state, text=_UNKNOWN)
        return Stopped()
    state = visit.run.state
    if not (argv := substitute_argv(node.command, visit.scope)):
        return NodeFailed("Its command is an empty list.", final=True)
    await visit.store_attempt(notes={"argv": argv})
    assert visit.run.settings
    allowance, timeout = ShellAllowance.of(visit.run.settings), state.workflow.timeout_of(node)
    toolchain = await blocking(Toolchain.of, state.checkout.root)
    done = await run_command(argv, state.checkout.path, toolchain, allowance, timeout)
    if (code := done.exit_code) is None:
        return NodeFailed(
            f"It was stopped at its timeout of {timeout:,} ms.\n{done.output}".rstrip()
        )
    output: JsonValue = {"exit_code": code, "stdout": done.stdout, "stderr": done.stderr}
    if code:
        return WorkRejected(f"{argv} exited with code {code}.\n{done.output}".rstrip(), output)
    return Succeeded(output)
