"""The user's settings and connections, and the Host that they describe."""

from typing import TYPE_CHECKING

from harness.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from .apps import load_agents, load_middleware, load_object
    from .connections import NamedConnection
    from .equipment import Equipment
    from .file import Config, load_config
    from .folders import can_return_to_folder, other_folder
    from .hosts import WorkspaceHost, open_host
    from .latest_session import latest_id, save_copy
    from .routing import routed, routed_like
    from .saved_permissions import SavedPermissions
    from .setting import Setting
    from .settings import Settings
    from .stored_system import instructions_of
    from .stored_workspace import (
        open_turn_flags,
        with_kept_limits,
        with_open_turn,
        workspace_of,
    )
    from .table import SETTINGS
    from .validation import ValueRule
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "apps": "load_agents load_middleware load_object",
            "connections": "NamedConnection",
            "equipment": "Equipment",
            "file": "Config load_config",
            "folders": "can_return_to_folder other_folder",
            "hosts": "WorkspaceHost open_host",
            "latest_session": "latest_id save_copy",
            "routing": "routed routed_like",
            "saved_permissions": "SavedPermissions",
            "setting": "Setting",
            "settings": "Settings",
            "stored_system": "instructions_of",
            "stored_workspace": "open_turn_flags workspace_of with_kept_limits with_open_turn",
            "table": "SETTINGS",
            "validation": "ValueRule",
        },
    )

__all__ = [
    "SETTINGS",
    "Config",
    "Equipment",
    "NamedConnection",
    "SavedPermissions",
    "Setting",
    "Settings",
    "ValueRule",
    "WorkspaceHost",
    "can_return_to_folder",
    "instructions_of",
    "latest_id",
    "load_agents",
    "load_config",
    "load_middleware",
    "load_object",
    "open_host",
    "open_turn_flags",
    "other_folder",
    "routed",
    "routed_like",
    "save_copy",
    "with_kept_limits",
    "with_open_turn",
    "workspace_of",
]
