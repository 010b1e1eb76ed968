"""Claude, through claude-agent-sdk."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from harness.core.errors import ModelError, ToolError
from harness.core.loop.tool_execution import ToolLimits, execute
from harness.core.messages import ToolCall
from harness.core.threads import call_function, in_own_thread
from harness.core.tools import Tool, ToolContext
from harness.core.usage import Usage
from harness.safety.paths import Workspace

from .attempt_policy import AttemptPolicy
from .default import MAX_STEPS
from .program import ProgramProvider, ProgramStart
from .protocol import Capability
from .recording import Recording

if TYPE_CHECKING:
    from claude_agent_sdk import (
        ClaudeAgentOptions,
        HookMatcher,
        Message,
        ResultMessage,
        SdkMcpTool,
    )

# Claude's own Bash, Grep and Glob would go round the shell's rules and the withheld files.
_LENT = ("shell", "grep", "find_files", "list_files")
_LIMITS = ToolLimits(timeout=30, result_chars=50_000)
_MAX_MESSAGE_BYTES = 50_000_000


class ClaudeProvider(ProgramProvider):
    """Runs an agent in Claude's agent program, with Harness's shell and search tools."""

    name = "claude"
    package = "claude_agent_sdk"
    dialects = ("anthropic",)
    own_variables = ("ANTHROPIC_", "CLAUDE_")

    @property
    def capabilities(self) -> frozenset[Capability]:
        always: set[Capability] = {"structured_output", "read_only", "write", "cost"}
        return frozenset(always | {"shell"} if self.allowance.any_command else always)

    async def work(self, start: ProgramStart, recording: Recording) -> str:
        from claude_agent_sdk import ClaudeSDKClient, ResultMessage

        async with ClaudeSDKClient(await in_own_thread(self._options, start)) as client:
            await client.query(start.prompt)
            async for message in client.receive_response():
                if isinstance(message, ResultMessage):
                    await recording.used(_usage(message))
                    return _answer(message)
                await _record(message, recording)
        raise ModelError("it ended with no answer")

    def _options(self, start: ProgramStart) -> ClaudeAgentOptions:
        from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server

        attempt = start.attempt
        policy = AttemptPolicy(attempt, self.allowance)
        lent = [_lent(each, policy) for each in policy.toolkit().tools if each.name in _LENT]
        own = ["Read", "Edit", "Write"] if attempt.access == "write" else ["Read"]
        schema = attempt.schema
        return ClaudeAgentOptions(
            cwd=attempt.folder,
            model=start.where.model,
            system_prompt={
                "type": "preset",
                "preset": "claude_code",
                "append": policy.instructions,
            },
            output_format=None if schema is None else {"type": "json_schema", "schema": schema},
            tools=own,
            mcp_servers={"harness": create_sdk_mcp_server("harness", tools=lent)},
            allowed_tools=[f"mcp__harness__{name}" for name in _LENT],
            permission_mode="dontAsk",
            hooks={"PreToolUse": [_confining(own, Workspace(attempt.folder))]},
            setting_sources=[],
            strict_mcp_config=True,
            verbatim_prompts=True,
            max_turns=MAX_STEPS,
            max_buffer_size=_MAX_MESSAGE_BYTES,
            env=self.environment(start)
            | {
                "ANTHROPIC_BASE_URL": (start.where.endpoint or "").removesuffix("/v1"),
                "ANTHROPIC_API_KEY": self.connection.key() or "",
                "CLAUDE_CONFIG_DIR": str(start.home),
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                # It would run git outside the sandbox, to put the status in the prompt.
                "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
            },
        )


def _lent(tool: Tool, policy: AttemptPolicy) -> SdkMcpTool[Any]:
    """One of Harness's tools, behind its guard and the attempt's rules."""
    from claude_agent_sdk import SdkMcpTool

    async def run(arguments: dict[str, Any]) -> dict[str, Any]:
        call, ctx = ToolCall.of("", tool.name, arguments), ToolContext(None)
        verdict = await call_function(tool.guard, call, ctx) if tool.guard else None
        if not (verdict and verdict.action == "deny"):
            verdict = policy.check(call, verdict, ctx)
        if verdict.action == "allow":
            result = await execute(tool, call, tool.validate(call), _LIMITS, hint=str)
            text, failed = result.text, result.outcome != "ok"
        else:
            text, failed = f"Denied: {verdict.reason}", True
        return {"content": [{"type": "text", "text": text}], "is_error": failed}

    return SdkMcpTool(tool.name, tool.description, tool.parameters, run)


def _confining(tools: list[str], workspace: Workspace) -> HookMatcher:
    """A hook that keeps Claude's file tools in the workspace. If it fails, they are denied."""
    from claude_agent_sdk import HookMatcher

    async def decide(event: Any, *_: Any) -> Any:
        reads = event["tool_name"] == "Read"
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        try:
            resolve = workspace.resolve if reads else workspace.resolve_for_change
            resolve(event["tool_input"]["file_path"])
        except ToolError as error:
            decision |= {"permissionDecision": "deny", "permissionDecisionReason": str(error)}
        return {"hookSpecificOutput": decision}

    return HookMatcher("|".join(tools), [decide])


async def _record(message: Message, recording: Recording) -> None:
    import claude_agent_sdk as sdk

    if not isinstance(message, sdk.AssistantMessage | sdk.UserMessage):
        return
    for block in message.content:
        match block:
            case sdk.ThinkingBlock():
                recording.thought(block.thinking)
            case sdk.TextBlock() if isinstance(message, sdk.AssistantMessage) and not message.error:
                await recording.said(block.text)
            case sdk.ToolUseBlock():
                await recording.called(block.id, block.name, block.input)
            case sdk.ToolResultBlock():
                text = block.content or ""
                if not isinstance(text, str):
                    text = "\n".join(part.get("text", f"[{part['type']}]") for part in text)
                await recording.returned(
                    block.tool_use_id, text, "error" if block.is_error else "ok"
                )


def _answer(result: ResultMessage) -> str:
    if result.is_error:
        raise ModelError(result.result or "; ".join(result.errors or [result.subtype]))
    if result.structured_output is not None:
        return json.dumps(result.structured_output, ensure_ascii=False)
    return result.result or ""


def _usage(result: ResultMessage) -> Usage:
    total = Usage()
    for each in (result.model_usage or {}).values():
        read, written = each["cacheReadInputTokens"], each["cacheCreationInputTokens"]
        total += Usage(each["inputTokens"] + read + written, each["outputTokens"], read, written)
    return replace(total, cost=result.total_cost_usd)
