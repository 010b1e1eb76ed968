"""Sessions as files: one journal each, in a private folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from harness.core.protocols import SessionInfo

from .durable_files import exists, open_journal, reporting
from .file_lock import is_locked
from .file_names import SUFFIX, id_of, path_of
from .file_writer import FileWriter, has_leftovers
from .json_lines import whole_lines
from .listing import RecentSession, content_if_small, folder_in, listing_of, paths_newest_first
from .store import JournalStore, checked_limit, is_id, not_found, taken


class FileStore(JournalStore):
    """Keeps each session in `<dir>/<id>.jsonl`. By default, in the user's data folder."""

    def __init__(self, dir: str | os.PathLike[str] | None = None) -> None:
        super().__init__()
        if dir is None:
            from platformdirs import user_data_path

            dir = user_data_path("harness", appauthor=False) / "sessions"
        self.dir = Path(dir).expanduser().absolute()

    @property
    def location(self) -> str:
        """The folder, as an absolute path."""
        return os.path.realpath(self.dir)

    def __contains__(self, id: str) -> bool:
        with reporting(f"The folder {self.dir} can't be read"):
            return is_id(id) and exists(path_of(self.dir, id))

    def is_open(self, id: str) -> bool:
        """Whether a writer has this session open now."""
        return is_id(id) and is_locked(path_of(self.dir, id))

    def delete(self, id: str) -> None:
        """Delete a session for good."""
        if is_id(id) and id not in self and has_leftovers(path_of(self.dir, id)):
            with closing(self._lock(id)) as writer:  # Its file was removed by hand.
                if id not in self:
                    writer.delete()
        super().delete(id)

    def list(
        self, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> list[SessionInfo]:
        """Sessions in order of id. `after` is the last id of the page before."""
        named = sorted((id, name) for name in self._names(prefix) if (id := id_of(name)))
        folder = f"{self.dir}/"
        infos = (listing_of(id, folder + name) for id, name in named if id > (after or ""))
        return [*islice(filter(None, infos), checked_limit(limit))]

    def by_last_change(self) -> Iterator[SessionInfo]:
        """All sessions, with the one that changed last first."""
        prefix = f"{self.dir}/"
        for path in paths_newest_first(prefix + name for name in self._names()):
            if (id := id_of(path.removeprefix(prefix))) and (info := listing_of(id, path)):
                yield info

    def newest_first(
        self, may_match: Callable[[bytes], bool] | None = None
    ) -> Iterator[RecentSession]:
        """The sessions to search, newest first. `may_match` rules one out by its bytes."""
        prefix = f"{self.dir}/"
        for path in paths_newest_first(prefix + name for name in self._names()):
            content = content_if_small(path)
            if content and may_match and not may_match(content):
                continue
            if (id := id_of(path.removeprefix(prefix))) and (info := listing_of(id, path, content)):
                pieces = [content] if content else self._readable_lines(id)
                yield RecentSession(info, folder_in(pieces))

    def _names(self, prefix: str = "") -> Sequence[str]:
        with reporting(f"The folder {self.dir} can't be read"):
            names = os.listdir(self.dir) if exists(self.dir) else []
        return [name for name in names if name.endswith(SUFFIX) and name.startswith(prefix)]

    def _lock(self, id: str) -> FileWriter:
        with reporting(f'Session "{id}" can\'t be opened'):
            while True:
                with ExitStack() as undo:
                    writer = FileWriter(path := path_of(self.dir, id), id)
                    undo.callback(writer.close)
                    # Until it was locked, an id in another letter case could take the name.
                    if path == path_of(self.dir, id):
                        undo.pop_all()
                        return writer

    def _read(self, id: str) -> Iterator[bytes]:
        with reporting(f'Session "{id}" can\'t be read'):
            try:
                with open_journal(path_of(self.dir, id), "rb") as file:
                    yield from whole_lines(file)
            except FileNotFoundError:
                raise not_found(id) from None

    def _create(self, id: str, lines: Iterable[bytes]) -> None:
        if id not in self:
            with closing(self._lock(id)) as writer:
                if id not in self:
                    return writer.create(lines)
        raise taken(id)
