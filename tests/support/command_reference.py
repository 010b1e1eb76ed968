"""The command reference, which is what `--help` prints. To rewrite it:

python -m tests.support.command_reference
"""

from copy import copy
from pathlib import Path
from textwrap import fill

import click

from harness_cli.main import harness

REFERENCE = Path(__file__).parents[2] / "docs/reference/commands.md"


def commands(command=harness, parent=None, name="harness"):
    """The context of each command, parents first."""
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), context, each)


def path_of(context):
    return f"{path_of(context.parent)} {context.info_name}" if context.parent else context.info_name


def help_of(context):
    """What `--help` prints, with only the flags of the options that `harness` itself describes."""
    if not context.parent:
        return context.get_help()
    root = context.find_root()
    described = [each.get_help_record(root) for each in root.command.params]
    own = copy(context.command)
    shared = [each for each in own.params if each.get_help_record(context) in described]
    own.params = [each for each in own.params if each not in shared]
    own.add_help_option = False
    flags = " ".join(each.opts[0] for each in shared)
    above = fill(f"As above: {flags}", 100, subsequent_indent="  ", break_on_hyphens=False)
    return own.get_help(context) + (f"\n\n{above}" if shared else "")


def command_reference():
    intro = (
        "# Commands\n\nGenerated from `--help`. "
        "The [chat](../guides/chat.md) has commands of its own.\n"
    )
    pages = (f"## {path_of(each)}\n\n```text\n{help_of(each)}\n```\n" for each in commands())
    return "\n".join([intro, *pages])


if __name__ == "__main__":
    REFERENCE.write_text(command_reference(), encoding="utf-8")
