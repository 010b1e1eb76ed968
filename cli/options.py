"""Options that several commands share. Each works before a command's name as well as after it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from harness import ConfigError, HarnessError, config, sessions
from harness.config import SETTINGS, Setting

if TYPE_CHECKING:
    from harness.config import Settings
    from harness.sessions import JournalStore

F = TypeVar("F", bound=Callable[..., Any])
_MAX_COMPLETIONS = 1000


def store_options(command: F) -> F:
    """Adds `session_dir`, for `open_store`: a folder or a URL, under either flag."""
    return click.option(
        "--store",
        "--session-dir",
        "session_dir",
        metavar="DIR|URL",
        envvar=["HARNESS_STORE", "HARNESS_SESSION_DIR"],
        callback=_chosen_store,
        help="Where sessions are kept: a folder or a postgresql:// URL.  "
        "[env: HARNESS_STORE, HARNESS_SESSION_DIR]",
    )(command)


def queue_option(command: F) -> F:
    """Adds `queue`."""
    help = "Temporal's task queue, one for each application."
    return click.option("--queue", metavar="NAME", default="harness", show_default=True, help=help)(
        command
    )


def setting_options(*settings: Setting) -> Callable[[F], F]:
    """Adds an option for each of these rows of the table of settings."""

    def add(command: F) -> F:
        for setting in reversed(settings):
            command = _option_for(setting)(command)
        return command

    return add


def conversation_options(command: F) -> F:
    """Adds every setting, for `settings_from`, and `session`, `latest` and `session_dir`."""
    option = partial(click.option, callback=_nearest_flag)
    session = option(
        "--session",
        "-s",
        metavar="ID",
        shell_complete=session_ids,
        help="Open this session, or start it.",
    )
    latest = option(
        "--continue", "-c", "latest", is_flag=True, help="Open this folder's latest session."
    )
    return session(latest(store_options(setting_options(*SETTINGS.values())(command))))


def settings_from(options: Mapping[str, Any]) -> Settings:
    """The settings among a command's options, with the user's config file behind them."""
    return config.Settings(**given_settings(options)).with_config(config.load_config())


def from_config(table: str, key: str, usual: Any) -> Callable[[], Any]:
    """The default of an option that only one command has."""
    return lambda: config.load_config().table(table).get(key, usual)


def given_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each setting among the options: its flag's, or else its variable's.

    The variable of a remembered setting is left to the library, since a session outranks it.
    """
    given = {name: value for name, value in options.items() if name in SETTINGS}
    gaps = (SETTINGS[name] for name, value in given.items() if value is None)
    return given | {each.name: each.in_environment() for each in gaps if not each.remembered}


def open_store(session_dir: str | None) -> JournalStore:
    return sessions.open_store(session_dir)


def session_ids(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """For the shell's completion, which has no place to show an error."""
    try:
        infos = open_store(context.params.get("session_dir")).list(typed, _MAX_COMPLETIONS)
    except (HarnessError, OSError):
        return []
    return [info.id for info in infos]


def refuse_chat_options(options: dict[str, Any], why: str, but: Sequence[str] = ()) -> None:
    """Refuse those of `conversation_options` that were typed, other than the store's."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if typed and name in options and name not in ("session_dir", "store", *but):
            raise click.UsageError(f"{option.opts[0]} has no effect {why}.")


def _option_for(setting: Setting) -> Callable[[F], F]:
    help = setting.help + (" Repeatable." if setting.repeatable else "")
    return click.option(
        *filter(None, [setting.flag, setting.short_flag]),
        metavar=setting.metavar,
        is_flag=None if setting.metavar else True,  # With False, its value would be optional.
        multiple=setting.repeatable,
        callback=partial(_parsed, setting),
        help=f"{help}  [env: {setting.variable}]" if setting.variable else help,
    )


def _parsed(setting: Setting, context: click.Context, option: click.Parameter, value: Any) -> Any:
    try:
        value = None if value is None else setting.parse(value, setting.flag)
    except ConfigError as error:
        raise click.UsageError(str(error), context) from None
    return _nearest_flag(context, option, value)


def _chosen_store(context: click.Context, option: click.Parameter, value: Any) -> Any:
    """Noted for the error messages that suggest a command."""
    context.meta["store"] = _nearest_flag(context, option, value)
    return context.meta["store"]


def _nearest_flag(context: click.Context, option: click.Parameter, value: Any) -> Any:
    """The value typed for this command, or else for one that encloses it."""
    name = option.name or ""
    outer: click.Context | None = context
    while outer and outer.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
        outer = outer.parent
    return value if outer in (None, context) else outer.params[name]
