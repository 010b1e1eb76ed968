"""Who may reach the server: where it binds, its credential, and the Host and Origin it accepts."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from secrets import compare_digest

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.core.errors import ConfigError

from .api.errors import Failure

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")
_VIEWER_FILE = re.compile(r"/|/viewer/[\w-]+\.(?:js|css|svg)")


@dataclass(frozen=True)
class Access:
    """The rules for who is let in. Raises ConfigError for settings that would let other machines
    in with no password."""

    host: str = "127.0.0.1"
    """The address that the server binds."""
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    trust_loopback: bool = False
    """Clients on this machine need no password or token. Behind a proxy, that can be everyone."""
    allowed_hosts: Sequence[str] = ()
    """Other names by which clients reach it, such as a proxy's, with the port if there is one."""
    token: str | None = field(default=None, repr=False)
    """A secret that clients give in the place of a password: as a Bearer token, or as `?token=`."""

    def __post_init__(self) -> None:
        if bool(self.user) != bool(self.password):
            raise ConfigError(
                "Only one of the user and the password is set. Set both HARNESS_SERVER_USER and "
                "HARNESS_SERVER_PASSWORD, or neither."
            )
        if not (self.password or _is_loopback(self.host)):
            raise ConfigError(
                f'Binding "{self.host}" lets other machines in. Set both HARNESS_SERVER_USER and '
                "HARNESS_SERVER_PASSWORD, or leave out --host."
            )
        if self.token is not None and (self.password or not self.token):
            raise ConfigError("Pass either a token that is not empty, or a user and a password.")
        if ":" in (self.user or ""):
            raise ConfigError("HTTP's Basic login can't carry a user with a colon. Choose another.")
        if isinstance(self.allowed_hosts, str):
            raise ConfigError("allowed_hosts is a list of names. Put the name in brackets.")
        for name in self.allowed_hosts:
            if not _name_in(name):
                raise ConfigError(f'"{name}" is no host name. Write it like chat.example.com.')

    @property
    def challenge(self) -> str:
        """The WWW-Authenticate header of a 401."""
        return 'Basic realm="Harness", charset="UTF-8"' if self.password else "Bearer"

    def refusal(
        self, headers: Headers, client: str | None, path: str = "", query: bytes = b""
    ) -> Failure | None:
        """Why a request from the address `client` is refused, if it is."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own_host(_name_in(host)):
            return Failure(
                403, "wrong_host", "The Host is not this server's. Add its name with --allow-host."
            )
        if origin is not None and not self._is_own_page(origin.lower(), host):
            return Failure(403, "wrong_origin", "Pages of other sites may not call this server.")
        if self.trust_loopback and _is_loopback(client or ""):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        credentials = {scheme.lower(): given.strip()}
        if self.password and not self._is_login(credentials.get("basic", "")):
            return Failure(401, "unauthorized", "Give the user and password, by Basic login.")
        # A page can't add a token to the requests for its own files, which hold nothing private.
        if self.token and not _VIEWER_FILE.fullmatch(path):
            token = credentials.get("bearer") or QueryParams(query).get("token", "")
            if not compare_digest(token.encode(), self.token.encode()):
                return Failure(
                    401,
                    "unauthorized",
                    "This server needs its token. Open the address that it printed when it "
                    'started, or send the header "Authorization: Bearer TOKEN".',
                )
        return None

    def _is_own_host(self, name: str) -> bool:
        """Whether the Host is ours. Another site could point its own name at this machine."""
        if not name:
            return False
        if _is_loopback(name) or name in map(_name_in, self.allowed_hosts):
            return True
        return name == self.host.lower() or bool(_address(name) and not _is_loopback(self.host))

    def _is_own_page(self, origin: str, host: str) -> bool:
        scheme, _, authority = origin.partition("://")
        ours = (host, *map(str.lower, self.allowed_hosts))
        return scheme in ("http", "https") and authority in ours

    def _is_login(self, given: str) -> bool:
        right = base64.b64encode(f"{self.user}:{self.password}".encode(errors="surrogateescape"))
        return compare_digest(given.encode(), right)


class AccessMiddleware:
    """ASGI middleware that lets in only the requests that `access` accepts."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan":
            client, _ = scope.get("client") or (None, None)
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            headers, query = Headers(scope=scope), scope["query_string"]
            if refusal := self._access.refusal(headers, client, path, query):
                challenge = {"WWW-Authenticate": self._access.challenge}
                app = refusal.response(challenge if refusal.status == 401 else None)
        await app(scope, receive, send)


def _name_in(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority.lower())
    return (found[1] or found[2]) if found else ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
