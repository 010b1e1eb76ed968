"""The line that a person types in, with the keys that edit it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.keys import Keys

from .completion import ChatCompleter
from .pastes import Pastes
from .typed_lines import TypedLine

if TYPE_CHECKING:
    from prompt_toolkit.history import History

    from ..conversation import Conversation


class InputLine:
    """Folds long pastes, completes names, and hands its text to an editor."""

    def __init__(self, conversation: Conversation, history: History) -> None:
        self.buffer = Buffer(
            name=DEFAULT_BUFFER,
            history=history,
            completer=ThreadedCompleter(ChatCompleter(conversation)),
            complete_while_typing=True,
            tempfile_suffix=".md",
        )
        self._pastes = Pastes()

    def take(self, *, remember: bool) -> TypedLine:
        """Empty the line. With `remember`, Up brings it back."""
        shown = self.buffer.text.rstrip()
        self.buffer.reset(append_to_history=remember)
        return TypedLine(shown, self._pastes.unfolded(shown).rstrip())

    def keys(self) -> KeyBindings:
        keys, buffer, typing = KeyBindings(), self.buffer, has_focus(self.buffer)
        for newline in (["c-j"], ["escape", "enter"]):
            keys.add(*newline, filter=typing)(lambda _: buffer.insert_text("\n"))
        for editor in (["c-g"], ["c-x", "c-e"]):
            keys.add(*editor, filter=typing)(lambda _: self._open_editor())
        keys.add(Keys.BracketedPaste, filter=typing)(lambda event: self._paste(event.data))
        keys.add("backspace", filter=typing & Condition(lambda: bool(self._mark_before())))(
            lambda _: self._delete_paste()
        )
        keys.add("tab", filter=Condition(self._offers_files))(lambda _: self._accept_file())
        keys.add("enter", filter=Condition(self._is_on_a_file))(lambda _: self._accept_file())
        return keys

    def _paste(self, text: str) -> None:
        self.buffer.insert_text(self._pastes.folded(text))

    def _mark_before(self) -> str:
        return self._pastes.mark_at_end(self.buffer.document.text_before_cursor)

    def _delete_paste(self) -> None:
        self.buffer.delete_before_cursor(len(self._mark_before()))

    def _open_editor(self) -> None:
        self.buffer.document = Document(self._pastes.unfolded(self.buffer.text))
        self.buffer.open_in_editor()

    def _offers_files(self) -> bool:
        menu = self.buffer.complete_state
        return bool(menu and menu.completions and menu.completions[0].text.startswith("@"))

    def _is_on_a_file(self) -> bool:
        menu = self.buffer.complete_state
        return bool(menu and menu.current_completion and self._offers_files())

    def _accept_file(self) -> None:
        """A file is followed by more words, and a folder by more of the path."""
        if menu := self.buffer.complete_state:
            chosen = menu.current_completion or menu.completions[0]
            self.buffer.apply_completion(chosen)
            if not chosen.display_text.endswith("/"):
                self.buffer.insert_text(" ")
            elif chosen.text.endswith('"'):
                self.buffer.delete_before_cursor()
