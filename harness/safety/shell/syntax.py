"""Shell text to the simple commands in it, by tree-sitter's grammar for Bash.

The grammar is made for editors, and reads a few things differently from a shell. Where that can
happen the script gets a doubt, which is enough to keep it from being safe.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .expansion import SUBSHELLS, Expander
from .words import Blocked, Word, quoted

MAX_DEPTH = 100
MAX_COMMANDS = 1000
MAX_VALUE = 4096

_BASH = Language(tree_sitter_bash.language())
_SEQUENCES = {"program", "compound_statement", "do_group", "negated_command"}
_BRANCHES = {"if_statement", "elif_clause", "else_clause"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\U0010ff00-\U0010ffff]")
_BRACES_FIRST = re.compile(r"(\A|[;&|(`\n]|\b(?:then|else|do) )\s*+\{(?=[^\s{},]*+,)")


@dataclass(frozen=True)
class Place:
    """Where in the script a command stands."""

    subshells: tuple[int, ...] = ()
    conditional: bool = False
    function: str | None = None
    piped_from: tuple["SimpleCommand", ...] = ()


@dataclass(eq=False)
class SimpleCommand:
    """One simple command of a script, with its assignments and redirections."""

    place: Place
    words: list[Word] = field(default_factory=list)
    assigns: list[str] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    stdin: str | None = None
    substitutions: list["SimpleCommand"] = field(default_factory=list)


class Script:
    """Every command of a text in running order, and the doubts about having read it right."""

    def __init__(self, text: str) -> None:
        self.commands: list[SimpleCommand] = []
        self.doubts: list[str] = []
        self._quoted = range(0)
        self._depth = 0
        self._visits = 0
        if _CONTROL.search(text):
            self.doubts.append("holds control characters")
        # The grammar would take a line that starts with a backslash as more of the line before.
        text = re.sub(r"(?<!\\)\n(?=\\)", "\n ", _CONTROL.sub(" ", text))
        tree = Parser(_BASH).parse(source := f"{text}\n".encode())
        if tree.root_node.has_error:
            self.doubts.append("is not valid shell syntax")
            # It takes a command that starts with a brace expansion, as {rm,x} does, for a group.
            text = _BRACES_FIRST.sub(r"\1''{", text)
            tree = Parser(_BASH).parse(source := f"{text}\n".encode())
        self._expander = Expander(source, self.doubts, self._visit)
        self._visit(tree.root_node, Place())
        self._check_gaps(tree.root_node)

    def _check_gaps(self, root: Node) -> None:
        """Doubt whatever the grammar skipped as blank or comment, and a shell would not."""
        todo, end = [root], 0
        while todo:
            node = todo.pop()
            if node.children and node.type not in {"string", "heredoc_body"}:
                todo += reversed(node.children)
                continue
            gap = self._expander.between(end, node.start_byte).replace("\\\n", "")
            if gap.strip(" \t\n") or (node.type == "comment" and end and not gap):
                self.doubts.append("could be read in more than one way")
            end = node.end_byte

    def _visit(self, node: Node, place: Place, redirects: Iterable[Node] = ()) -> None:
        self._depth += 1
        self._visits += 1
        if self._depth > MAX_DEPTH:
            raise Blocked(f"is nested more than {MAX_DEPTH} deep, too deep to check")
        if any(child.type == "&" for child in node.children):
            self.doubts.append("leaves a command running in the background")
        self._statement(node, place, list(redirects))
        if len(self.commands) > MAX_COMMANDS or self._visits > 20 * MAX_COMMANDS:
            raise Blocked(f"holds more than {MAX_COMMANDS:,} commands, too many to check")
        self._depth -= 1

    def _statement(self, node: Node, place: Place, redirects: list[Node]) -> None:
        kind = node.type
        parts = [child for child in node.named_children if child.type != "comment"]
        maybe = replace(place, conditional=True)
        if kind == "redirected_statement" and parts[0].type not in _REDIRECTS:
            self._visit(parts[0], place, parts[1:] + redirects)
        elif kind in {"command", "redirected_statement", "variable_assignments"}:
            self._command(parts + redirects, place)
        elif kind == "variable_assignment":
            self._command([node, *redirects], place)
        elif kind == "test_command":
            self._command([*self._test_words(node), *redirects], place)
        elif kind == "list":
            # A long chain leans left in the tree, but is no deeper to a reader.
            while parts[0].type == "list":
                parts[:1] = [c for c in parts[0].named_children if c.type != "comment"]
            for part in parts:
                self._visit(
                    part, place if part == parts[0] else maybe, redirects * (part == parts[-1])
                )
        elif kind == "pipeline":
            first = len(self.commands)
            for part in parts:
                earlier = (*place.piped_from, *self.commands[first:])[-16:]
                inner = replace(place, subshells=(*place.subshells, part.id), piped_from=earlier)
                self._visit(part, inner, redirects * (part == parts[-1]))
        elif redirects:
            self._command(redirects, place)
            self._visit(node, maybe)
        elif kind == "for_statement":
            self._loop(node, maybe)
        else:
            if kind in SUBSHELLS:
                place = replace(place, subshells=(*place.subshells, node.id))
            elif kind == "function_definition":
                self.doubts.append("defines a function")
                place = replace(maybe, function=self._expander.text(parts.pop(0)))
            elif kind not in _SEQUENCES or self._expander.text(node).startswith("(("):
                place = maybe
                if kind not in _BRANCHES:
                    self._doubt_whole(node)
            for part in parts:
                self._visit(part, place)

    def _doubt_whole(self, node: Node) -> None:
        """Quote a construct that the rules don't follow, but not each of its parts again."""
        if node.start_byte not in self._quoted:
            self._quoted = range(node.start_byte, node.end_byte)
            text = " ".join(self._expander.text(node)[:200].split())
            shown = text if len(text) <= 40 else f"{text[:39]}…"
            self.doubts.append(f"uses {shown}, which is too involved to check")

    def _test_words(self, node: Node) -> list[Node]:
        words: list[Node] = []
        todo = node.children[::-1]
        while todo:
            part = todo.pop()
            if part.type.endswith("_expression"):
                todo += part.children[::-1]
                continue
            if not part.is_named and part.type not in {"[", "]", "!", "=", "==", "!="}:
                self.doubts.append(f"uses {part.type} in a test")
            words.append(part)
        return words

    def _loop(self, node: Node, place: Place) -> None:
        name = self._expander.text(node.named_children[0])
        values = self._expander.words(node.children_by_field_name("value"), place)
        if not re.fullmatch("[a-z]+", name) or node.children[0].type != "for":
            self.doubts.append(f"sets {name}, which can change what a command does")
        first = len(self.commands)
        for value in values or [Word(f"${name}", known=False)]:
            self._expander.variables[name] = value
            self._visit(node.named_children[-1], place)
        self._expander.variables.pop(name, None)
        if any(word.text == "cd" for command in self.commands[first:] for word in command.words):
            self.doubts.append("changes folder in a loop")

    def _command(self, parts: list[Node], place: Place) -> None:
        command = SimpleCommand(place)
        first = len(self.commands)
        words: list[Node] = []
        after: list[Node] = []
        assigned: dict[str, Word] = {}
        for part in parts:
            if part.type == "variable_assignment":
                name = self._expander.text(part.children[0])
                assigned[name] = self._expander.join(part.children[2:], place)
                command.assigns.append(f"{name}={assigned[name].text}")
                if not assigned[name].known:
                    self.doubts.append(f"sets {name} to a value known only when it runs")
            elif part.type in _REDIRECTS:
                self._redirect(part, command, words, after)
            else:
                words += part.children if part.type == "command_name" else [part]
        for left, right in pairwise(words):
            if "\n" in self._expander.between(left.end_byte, right.start_byte).replace("\\\n", ""):
                self.doubts.append("could be read in more than one way")
        command.words = self._expander.words(words, place)
        command.substitutions = self.commands[first:]
        if not words:
            self._expander.variables |= {
                k: v for k, v in assigned.items() if len(v.masked) <= MAX_VALUE
            }
        self.commands.append(command)
        for part in after:
            self._visit(part, replace(place, conditional=True, piped_from=(command,)))

    def _redirect(
        self, node: Node, command: SimpleCommand, words: list[Node], after: list[Node]
    ) -> None:
        parts = [child for child in node.named_children if child.type != "file_descriptor"]
        if node.type == "heredoc_redirect":
            self._heredoc(node, command, words, after)
            return
        # The grammar files the arguments that follow a redirection under it.
        target, *more = self._expander.touching(parts) or [[]]
        words += [part for group in more for part in group]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if more and operator.startswith("&"):
            self.doubts.append("has words after &>, which shells read differently")
        word = self._expander.join(target, command.place)
        if operator == "<<<":
            command.stdin = word.text
            if not word.known:
                self.doubts.append(f"uses {word.text}, whose value is known only when it runs")
        elif "&" not in operator[1:] or not re.fullmatch("[12-]?", word.text):
            (command.writes if ">" in operator else command.reads).extend(word.expand_braces())

    def _heredoc(
        self, node: Node, command: SimpleCommand, words: list[Node], after: list[Node]
    ) -> None:
        start = ""
        for index, part in enumerate(node.children):
            if part.type == "heredoc_start":
                start = self._expander.text(part)
            elif part.type == "heredoc_body":
                body = command.stdin = self._expander.text(part)
                lines = [line.strip() for line in body.split("\n")]
                if not re.fullmatch(r"""(['"]?)\w+\1""", start) or start.strip("'\"") in lines:
                    self.doubts.append("has a here-document whose end is unclear")
                if not re.search(r"""['"\\]""", start) and re.search(r"[$`\\]", body):
                    self.doubts.append("expands text in a here-document")
                    after += [c for c in part.named_children if c.type in SUBSHELLS]
                    for inner in re.findall(r"(?<!\\)`([^`]*)`", body):
                        self.commands.append(
                            SimpleCommand(command.place, [Word("eval"), Word(quoted(inner))])
                        )
            elif part.type == "heredoc_end":
                before = self._expander.source[: part.start_byte]
                before = before.rstrip(b"\t") if "<<-" in self._expander.text(node)[:4] else before
                if (
                    not before.endswith(b"\n")
                    or self._expander.between(part.end_byte, part.end_byte + 1) != "\n"
                ):
                    self.doubts.append("has a here-document whose end is unclear")
            elif part.type in _REDIRECTS:
                self._redirect(part, command, words, after)
            elif node.field_name_for_child(index) == "argument":
                words.append(part)
            elif part.is_named and part.type != "file_descriptor":
                after.append(part)
