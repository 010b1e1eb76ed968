"""Stored sessions, and conversations from and to OpenAI's format."""

from typing import TYPE_CHECKING

from harness.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from harness.core.text_search import Excerpt

    from . import input_history
    from .approvals import (
        answers_for,
        check_answerable,
        check_decidable,
        with_approvals,
        with_results,
    )
    from .file_store import FileStore
    from .held_store import HeldStore
    from .ids import new_session_id
    from .listing import RecentSession
    from .locations import open_store
    from .postgres.store import PostgresStore
    from .search import MessageMatch, SearchResult, SessionMatch, search_sessions
    from .store import JournalStore
    from .transfer.exporting import (
        ExportFormat,
        export_format_for,
        export_session,
        image_label,
        speaker_label,
        to_openai,
        write_private_file,
    )
    from .transfer.formats.messages import from_openai
    from .transfer.importing import ImportedSession, import_file
    from .transfer.salvage import SalvageReport, check_session, salvage_session
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "approvals": "answers_for check_answerable check_decidable with_approvals with_results",
            "file_store": "FileStore",
            "held_store": "HeldStore",
            "ids": "new_session_id",
            "input_history": "input_history",
            "listing": "RecentSession",
            "locations": "open_store",
            "postgres.store": "PostgresStore",
            "search": "Excerpt MessageMatch SearchResult SessionMatch search_sessions",
            "store": "JournalStore",
            "transfer.exporting": "ExportFormat export_format_for export_session "
            "image_label speaker_label to_openai write_private_file",
            "transfer.importing": "ImportedSession import_file",
            "transfer.formats.messages": "from_openai",
            "transfer.salvage": "SalvageReport check_session salvage_session",
        },
    )

__all__ = [
    "Excerpt",
    "ExportFormat",
    "FileStore",
    "HeldStore",
    "ImportedSession",
    "JournalStore",
    "MessageMatch",
    "PostgresStore",
    "RecentSession",
    "SalvageReport",
    "SearchResult",
    "SessionMatch",
    "answers_for",
    "check_answerable",
    "check_decidable",
    "check_session",
    "export_format_for",
    "export_session",
    "from_openai",
    "image_label",
    "import_file",
    "input_history",
    "new_session_id",
    "open_store",
    "salvage_session",
    "search_sessions",
    "speaker_label",
    "to_openai",
    "with_approvals",
    "with_results",
    "write_private_file",
]
