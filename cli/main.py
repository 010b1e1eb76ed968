"""The `harness` command: its table of subcommands, and the one place where errors end it."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from harness import HarnessError

from .exits import Exit, exit_for
from .options import conversation_options, open_store
from .store_flags import error_text
from .terminal import printable

# Name: (module, help). The module holds a click command of that name, and is imported only to run.
SUBCOMMANDS = {
    "flow": (".flow.commands", "Take a request to a validated commit and a pull request."),
    "run": (".run", "Run one turn and print the answer, for scripts."),
    "serve": (".serve", "Serve sessions over HTTP."),
    "sessions": (
        ".sessions.commands",
        "Read, inspect, approve, copy, move and check stored sessions.",
    ),
    "ui": (".ui", "Read sessions and chat in a browser."),
    "worker": (".worker", "Run turns as one of a pool of workers on Temporal."),
}


def _is_for_a_command(words: list[str], args: list[str]) -> bool:
    """Also if its name is mistyped, which must not be sent to a model. Never after a "--"."""
    from difflib import get_close_matches

    if args[: -len(words)][-1:] == ["--"] or " " in words[0]:
        return False
    return bool(get_close_matches(words[0].lower(), [*SUBCOMMANDS, "help", "version"], 1, 0.75))


class _LazyGroup(click.Group):
    """Imports a subcommand only to run it, and ends with a clear line on any HarnessError."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        module = import_module(SUBCOMMANDS[cmd_name][0], __package__)
        command: click.Command = getattr(module, cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Words that name no subcommand are the chat's first message."""
        words = self.make_parser(ctx).parse_args(list(args))[1]
        if not words or ctx.resilient_parsing or _is_for_a_command(words, args):
            return super().parse_args(ctx, args)
        ctx.allow_interspersed_args = True
        ctx.meta["prompt"] = " ".join(click.Command.parse_args(self, ctx, args)).strip()
        ctx.args = []
        return []

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, help) for name, (_, help) in SUBCOMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HarnessError as error:
            words = error_text(error, lambda: open_store(ctx.meta.get("store")))
            click.echo(f"Error: {printable(words)}", err=True)
            ctx.exit(exit_for(error))
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(Exit.INTERRUPTED)


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    subcommand_metavar="[PROMPT | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@conversation_options
@click.option("--resume", "-r", is_flag=True, help="Choose a session from a list.")
@click.option("--show-reasoning", is_flag=True, help="Show the model's reasoning in the chat.")
@click.option("--tui", is_flag=True, help="Show the chat on the whole screen.")
@click.version_option(package_name="harness", message="%(prog)s %(version)s")
@click.pass_context
def harness(context: click.Context, /, **options: Any) -> None:
    """Chat with a model, in a session that can't be lost.

    A PROMPT is the chat's first message. Without a terminal for input, it is run as by `run`.

    With no model, key or base URL, a small model is downloaded and run on this machine.
    """
    if context.invoked_subcommand is not None:
        return
    prompt = context.meta.get("prompt", "")
    if prompt and not (os.isatty(0) or options["tui"] or options["resume"]):
        from .run import run

        context.invoke(run, prompt=(prompt,), **options)
    else:
        from .chat.start import start_chat

        context.exit(start_chat(options, prompt))


def main() -> None:
    # Imports make many objects and free few, so collecting after every 700 only slows the start.
    gc.set_threshold(50_000)
    # Models write any character, whatever the locale can encode.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    harness(prog_name="harness")
