"""What stands between a model's call and its effect."""

from .approvers import LineApprover, described
from .guardrails import Guardrails
from .injection.scan import InjectionSign, injection_warning, scan_injection
from .paths import is_secret
from .permissions import Permission, Permissions
from .policy import Policy
from .sandboxes import Bubblewrap, Docker, Launch, Sandbox, sandbox_named
from .secrets import masked
from .shell import Classification, classify_command
from .typeahead import drop_typeahead

__all__ = [
    "Bubblewrap",
    "Classification",
    "Docker",
    "Guardrails",
    "InjectionSign",
    "Launch",
    "LineApprover",
    "Permission",
    "Permissions",
    "Policy",
    "Sandbox",
    "classify_command",
    "described",
    "drop_typeahead",
    "injection_warning",
    "is_secret",
    "masked",
    "sandbox_named",
    "scan_injection",
]
