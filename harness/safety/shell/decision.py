"""The tier of a command line: the strictest of all that it would run."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from harness.safety.paths import Workspace, is_secret

from . import dangers, wrappers
from .prefixes import Prefix, prefix_of
from .reach import MAX_ENTRIES, Reach
from .readers import check_reader
from .removal import is_build_folder
from .words import Blocked, Unsafe, Word, quoted

if TYPE_CHECKING:
    from .syntax import SimpleCommand

MAX_LENGTH = 100_000
MAX_WRAPPERS = 16
MAX_PROGRAMS = 2000
MAX_FOLDERS = 16

_SINKS = {"/dev/null", "/dev/stdout", "/dev/stderr"}
_SYSTEM_BINS = {"/bin", "/usr/bin"}
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
_MAYBE_ASSIGNED = re.compile(r"(?<![\w${/])\w+")


@dataclass(frozen=True)
class Classification:
    """A command's tier, and why, in words for the person or model who hears of it."""

    tier: Literal["safe", "ask", "blocked"]
    reason: str


def classify_command(
    text: str, root: str | os.PathLike[str] = ".", *, allowed_installs: Iterable[str] = ()
) -> Classification:
    """Judge a shell command that would start in `root`, without running it.

    `allowed_installs` names the packages that may be installed without asking.
    """
    if len(text) > MAX_LENGTH:
        return Classification("blocked", f"is over {MAX_LENGTH:,} characters, too long to check")
    review = _Review(Workspace(root), allowed_installs)
    try:
        review.script(text, [review.workspace.root], depth=0)
    except Blocked as blocked:
        return Classification("blocked", str(blocked)[:300])
    if reasons := review.dangers or review.doubts:
        return Classification("ask", "; ".join(r[:300] for r in list(dict.fromkeys(reasons))[:3]))
    return Classification("safe", review.exception or "only reads inside the workspace")


def programs_in(text: str, root: str | os.PathLike[str] = ".") -> list[list[str]]:
    """The name and arguments of each program that the text spells out, also behind wrappers."""
    review = _Review(Workspace(root), ())
    with suppress(Blocked):
        review.script(text[:MAX_LENGTH], [review.workspace.root], depth=0)
    return review.programs


def prefixes_in(
    text: str, root: str | os.PathLike[str] = ".", allowed_installs: Iterable[str] = ()
) -> list[Prefix]:
    """The prefix of each part that does more than read. Empty if there is any other reason to
    ask, such as a redirection or a named danger."""
    review = _Review(Workspace(root), allowed_installs)
    with suppress(Blocked):
        review.script(text[:MAX_LENGTH], [review.workspace.root], depth=0)
        if not (review.dangers or Counter(review.doubts) - review.doubts_about_prefixes):
            return [] if len(text) > MAX_LENGTH else list(dict.fromkeys(review.prefixes))
    return []


class _Review:
    """Collects the reasons to ask. `cwds` are the folders a command may run in, likeliest last."""

    def __init__(self, workspace: Workspace, allowed_installs: Iterable[str]) -> None:
        self.workspace = workspace
        self.dangers: list[str] = []
        self.doubts: list[str] = []
        self.exception = ""
        self.programs: list[list[str]] = []
        self.prefixes: list[Prefix] = []
        self.doubts_about_prefixes: Counter[str] = Counter()
        """Those of the doubts that a permission for each of the prefixes would settle."""
        names = [allowed_installs] if isinstance(allowed_installs, str) else allowed_installs
        self._installs = {name.lower() for name in names}
        self._allowance = iter(range(MAX_ENTRIES))
        self._programs = 0
        self._maybe_set = {"PWD"}

    def script(self, text: str, cwds: list[Path], depth: int) -> None:
        from .syntax import Script

        script = Script(text)
        self.doubts += script.doubts
        self._maybe_set.update(_MAYBE_ASSIGNED.findall(text))
        folders: dict[tuple[int, ...], list[Path]] = {(): list(cwds)}
        calls: dict[str, set[str]] = {}
        for command in script.commands:
            outer = scope = command.place.subshells
            while outer not in folders:
                outer = outer[:-1]
            here = folders.setdefault(scope, list(folders[outer]))
            self._redirections(command, here)
            self._assignments(command.assigns)
            if command.assigns and not command.words:
                self.doubts.append("sets a variable")
            self._run(command.words, command, here, depth)
            if (function := command.place.function) and command.words:
                calls.setdefault(function, set()).add(called := command.words[0].text)
                forks = scope or any("background" in doubt for doubt in script.doubts)
                if forks and function in calls.get(called, ()):
                    raise Blocked("is a fork bomb")

    def _assignments(self, assigns: list[str]) -> None:
        self.doubts += (_sets(each) for each in assigns if not wrappers.is_harmless(each))

    def _redirections(self, command: "SimpleCommand", cwds: list[Path]) -> None:
        self._writes([word.text for word in command.writes], cwds)
        if command.reads:
            self._check([Word("cat"), Word("--"), *command.reads], cwds)

    def _writes(self, paths: list[str], cwds: list[Path]) -> None:
        for path in paths:
            if reason := dangers.blocked_write(path, str(cwds[-1])):
                raise Blocked(reason)
            if path not in _SINKS:
                self.dangers.append(dangers.write_reason(path, str(cwds[-1])))

    def _run(
        self, words: list[Word], command: "SimpleCommand", cwds: list[Path], depth: int
    ) -> None:
        if not words:
            return
        self._programs += 1
        if depth > MAX_WRAPPERS or self._programs > MAX_PROGRAMS:
            raise Blocked("runs too many commands, or too many inside each other, to check")
        program, *args = [word.text for word in words]
        name = os.path.basename(program).lower()
        self.doubts += _unlisted(program)
        self.doubts += [
            f"uses {word.text}, whose value is known only when it runs"
            for word in words
            if not word.known
        ]
        if reason := dangers.blocked(name, args, str(cwds[-1])):
            raise Blocked(reason)
        if reason := dangers.blocked_wipe(name, [*map(self._if_unset, words[1:])], str(cwds[-1])):
            raise Blocked(f"{reason}, if a variable is unset. Write it as ${{NAME:?}}")
        self._writes(dangers.written_paths(name, args), cwds)
        if name in wrappers.AS_ANOTHER_USER:
            self.dangers.append(f"runs as another user with {name}")
        if name in wrappers.SHELLS or dangers.INTERPRETERS.fullmatch(name):
            sources = (*command.place.piped_from, *command.substitutions)
            if any(
                os.path.basename(w.text) in dangers.DOWNLOADERS for c in sources for w in c.words
            ):
                self.dangers.insert(0, "pipes a download to a shell or interpreter")

        if (script := wrappers.inline_script(name, args)) is not None:
            plain = name in {"sh", "bash", "dash"} and args == ["-c", script]
            if not plain or words[-1].glob:
                self.doubts.append(f"runs text as a command with {name}")
            self.script(script, cwds, depth + 1)
        elif name in wrappers.WRAPPERS:
            self._wrapped(name, words[1:], command, cwds, depth + 1)
        elif name in {"cd", "pushd"}:
            certain = name == "cd" and not (command.place.conditional or command.reads)
            self._change_folder(words[1:], cwds, certain=certain and words is command.words)
        else:
            if name in wrappers.SHELLS and (stdin := _stdin(command)):
                self.script(stdin, cwds, depth + 1)
            if name == "find":
                self._found(args, command, cwds, depth + 1)
            self._program(name, words, command, cwds)

    def _if_unset(self, word: Word) -> str:
        """Each command gets a new shell, so a variable that an earlier one set is empty."""
        if word.known:
            return word.text
        return _VARIABLE.sub(lambda m: m[0] * ((m[1] or m[2]) in self._maybe_set), word.text)

    def _wrapped(
        self, name: str, args: list[Word], command: "SimpleCommand", cwds: list[Path], depth: int
    ) -> None:
        wrapper = wrappers.WRAPPERS[name]
        own, assigns, inner = wrappers.unwrap(wrapper, args)
        if name == "command" and own.has("-v -V"):
            return
        self._assignments(assigns)
        harmless = (wrapper.harmless or "").split()
        if (
            wrapper.harmless is None
            or not inner
            or any(option not in harmless for option, _ in own.options)
            or any(word.glob for word in args[: len(args) - len(inner)])
        ):
            self.doubts.append(f"runs {name}, which does more than read the files named here")
        if name == "xargs" and inner:
            inner += [Word(quoted(item)) for item in _stdin(command).split()]
        if name in {"env", "sudo"}:
            for path in own.values("-C -D --chdir"):
                cwds = [Path(dangers.absolute(path, str(cwds[-1])))]
        self._run(inner, command, cwds, depth)

    def _found(
        self, args: list[str], command: "SimpleCommand", cwds: list[Path], depth: int
    ) -> None:
        roots, expression = wrappers.find_roots(args)
        everything = [f"{root}/*" for root in roots[:MAX_FOLDERS]]
        matches = ["{}"] if any(map(dangers.FIND_FILTERS.match, expression)) else everything
        for inner in wrappers.find_commands(expression):
            texts = [text for arg in inner for text in (matches if arg == "{}" else [arg])]
            self._run([Word(quoted(text)) for text in texts], command, list(cwds), depth)

    def _change_folder(self, args: list[Word], cwds: list[Path], *, certain: bool) -> None:
        path = args[-1].text if args else "~"
        targets = [Path(dangers.absolute(path, str(cwd))) for cwd in cwds]
        if len(args) > 1 or path[:1] in "-+" or any(word.glob for word in args):
            self.doubts.append("changes to a folder that is known only when it runs")
        for cwd, target in zip(cwds, targets, strict=True):
            try:
                if Reach(self.workspace, cwd, self._allowance).look(path) != target:
                    raise Unsafe(f"changes folder through the link {path}")
            except (Unsafe, OSError, ValueError) as doubt:
                self.doubts.append(str(doubt))
        # A cd that fails, or is skipped, leaves the commands after it where they were.
        stays = [] if certain and all(map(os.path.isdir, targets)) else cwds
        cwds[:] = [cwd for cwd in stays if cwd not in targets] + targets
        if len(cwds) > MAX_FOLDERS:
            self.doubts.append("changes folder too often to follow")
            del cwds[:-MAX_FOLDERS]

    def _program(
        self, name: str, words: list[Word], command: "SimpleCommand", cwds: list[Path]
    ) -> None:
        args = [word.text for word in words[1:]]
        self.programs.append([name, *args])
        packages = dangers.installed_packages(name, args)
        if packages and all(
            package.lower() in self._installs and not os.path.lexists(cwd / package)
            for package in packages
            for cwd in cwds
        ):
            self.exception = "installs only allowed packages"
        elif not self._check([Word(name), *words[1:]], cwds):
            if danger := dangers.named_danger(name, args, _stdin(command)):
                self.dangers.append(danger)
                # Whoever is asked about a build folder needs to hear what it holds.
                if name == "rm" and any(map(is_build_folder, args)):
                    self.dangers.append(self.doubts[-1])
            else:
                self._note_prefix(words, command, cwds[-1])
        elif name == "rm":
            self.exception = "removes only build folders that git ignores"

    def _note_prefix(self, words: list[Word], command: "SimpleCommand", cwd: Path) -> None:
        """The last doubt is about this program. The variables that it is given are a part of it."""
        texts = [word.text for word in words]
        if not (prefix := prefix_of(texts, cwd)) or any(word.glob for word in words[: len(prefix)]):
            return
        if any(is_secret(text.rpartition("=")[2]) for text in texts[1:] if re.search("[./]", text)):
            return
        assigns = [each for each in command.assigns if not wrappers.is_harmless(each)]
        self.prefixes.append((*assigns, *prefix))
        self.doubts_about_prefixes.update([self.doubts[-1], *_unlisted(texts[0])])
        self.doubts_about_prefixes.update(map(_sets, assigns))

    def _check(self, words: list[Word], cwds: list[Path]) -> bool:
        try:
            for cwd in cwds:
                reach = Reach(self.workspace, cwd, self._allowance)
                args = [arg for word in words[1:] for arg in reach.expand(word)]
                check_reader(words[0].text, args, reach)
        except (Unsafe, OSError, ValueError) as doubt:
            self.doubts.append(str(doubt))
            return False
        return True


def _sets(assignment: str) -> str:
    return f"sets {assignment.partition('=')[0]}, which can change what a command does"


def _unlisted(program: str) -> list[str]:
    """The doubt about a program that only has the name of a listed one, if this may be such."""
    folder, name = os.path.split(program)
    if (folder and folder not in _SYSTEM_BINS) or name != name.lower():
        return [f"runs {program}, which is not on the list of read-only commands"]
    return []


def _stdin(command: "SimpleCommand") -> str:
    """The command's input, as far as the text itself spells it out."""
    source = command.place.piped_from[-1] if command.place.piped_from else command
    if command.stdin is None and source.words and source.words[0].text in {"echo", "printf"}:
        words = [w.text for w in source.words[1:] if not re.fullmatch(r"-[neE]+|%s(\\n)?", w.text)]
        return " ".join(words).replace("\\n", "\n")
    return command.stdin or source.stdin or ""
