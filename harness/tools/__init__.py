"""Ready-made tools."""

from .assembly import RunnerParts, runner_parts, tools_on_offer
from .calculator import calculator
from .files.path_tool import path_tool
from .files.search import workspace_paths
from .files.tools import file_tools
from .injection_warnings import scanned
from .instruction_files import InstructionFiles, read_instructions
from .mcp.servers import McpServer
from .mcp.tools import McpTools
from .memory import Memory, MemoryEntry
from .questions import ask_user
from .recall.search import Hit, search_transcript
from .recall.tool import recall
from .shell.background import BackgroundCommands
from .shell.tool import shell_tool
from .shell.user_command import run_command
from .skills.folders import read_skill
from .skills.skill import Skill
from .toolkit import Toolkit
from .undo.changes import FileChanges, UndoReport
from .undo.notes import UndoNotes
from .web.tools import web_tools

__all__ = [
    "BackgroundCommands",
    "FileChanges",
    "Hit",
    "InstructionFiles",
    "McpServer",
    "McpTools",
    "Memory",
    "MemoryEntry",
    "RunnerParts",
    "Skill",
    "Toolkit",
    "UndoNotes",
    "UndoReport",
    "ask_user",
    "calculator",
    "file_tools",
    "path_tool",
    "read_instructions",
    "read_skill",
    "recall",
    "run_command",
    "runner_parts",
    "scanned",
    "search_transcript",
    "shell_tool",
    "tools_on_offer",
    "web_tools",
    "workspace_paths",
]
