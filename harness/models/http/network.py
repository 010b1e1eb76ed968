"""The proxy and the trusted certificates that the environment sets for a server."""

from __future__ import annotations

import os
import re
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Any

from harness.core.errors import ConfigError
from harness.models.connection import is_on_this_machine, origin

_REPLACING = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_ADDING = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def http_options(base_url: str) -> dict[str, Any]:
    """Options of an HTTP client for this URL. Raises ConfigError for a variable that can't work.

    The library would read every proxy variable, and fail on one that this URL doesn't need.
    """
    if is_on_this_machine(base_url) and base_url.startswith("http:"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        tls = _tls_context(*map(os.environ.get, _REPLACING + _ADDING))
    return {"trust_env": False, "proxy": _proxy(base_url, tls), "verify": tls}


def check_all_variables() -> None:
    """Raise ConfigError for a variable that stops a library which makes its own HTTP client."""
    from urllib.request import getproxies

    import httpx2

    _tls_context(*map(os.environ.get, _REPLACING + _ADDING))
    for kind, url in getproxies().items():
        try:
            if kind in ("http", "https", "all"):
                httpx2.Proxy(url if "://" in url else f"http://{url}")
        except (ValueError, httpx2.InvalidURL):
            raise _unusable_proxy(_variable_for(kind)) from None


def connection_remedy(base_url: str, cause: str) -> str | None:
    """What to do about a failed connection, if a certificate or a proxy may be at fault."""
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        given = " and ".join(filter(os.environ.get, _REPLACING + _ADDING))
        return (f"Check the certificates in {given}. " if given else "") + (
            "If a private authority signs the server's certificate, as behind a company's proxy, "
            "set SSL_CERT_FILE to a PEM file that holds the authority's."
        )
    if proxy := _proxy_setting(base_url):
        return (
            f"It went through the proxy in {proxy[0]}. Check that, or add the host to NO_PROXY. "
            "Check the base URL too."
        )
    if re.search("WRONG_VERSION_NUMBER|record layer failure", cause):  # OpenSSL 3.2 has the second.
        return "The server doesn't speak TLS there. Check the port, or begin the URL with http://."
    return None


def _proxy(base_url: str, tls: ssl.SSLContext) -> Any:
    import httpx2

    if not (setting := _proxy_setting(base_url)):
        return None
    variable, url = setting
    scheme, _, address = url.strip().rpartition("://")
    # GNOME and Clash write "socks://".
    scheme = {"": "http", "socks": "socks5h"}.get(scheme.lower(), scheme.lower())
    try:
        origin(url := f"{scheme}://{address}")  # It checks the port.
        return httpx2.Proxy(url, ssl_context=tls if scheme == "https" else None)
    except (ValueError, httpx2.InvalidURL):
        raise _unusable_proxy(variable) from None


def _unusable_proxy(variable: str) -> ConfigError:
    """The value is not shown, since it may hold a password."""
    return ConfigError(
        f"{variable} names no proxy that can be used. Write it like http://host:3128 or "
        "socks5://host:1080, or unset it."
    )


def _proxy_setting(base_url: str) -> tuple[str, str] | None:
    """The variable that gives this URL a proxy, and its value."""
    from urllib.request import getproxies

    if is_on_this_machine(base_url):
        return None
    proxies, (scheme, host, port) = getproxies(), origin(base_url)
    kind = scheme if scheme in proxies else "all"
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    if kind not in proxies or any(_covers(each, host, port) for each in exceptions):
        return None
    return _variable_for(kind), proxies[kind]


def _variable_for(kind: str) -> str:
    variable = f"{kind}_proxy"
    return variable if variable in os.environ else variable.upper()


def _covers(exception: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY, a name, an address or a network, takes in this host."""
    name = exception.rpartition("://")[2].removesuffix(f":{port}").lstrip("*.").strip("[]")
    with suppress(ValueError):
        return ip_address(host) in ip_network(name, strict=False)
    return exception == "*" or f".{host}".endswith(f".{name}")


@cache
def _tls_context(file: str | None, folder: str | None, *more: str | None) -> ssl.SSLContext:
    """Loading the trusted certificates is most of a client's cost, so it is done once at most.

    `folder` is given only so that a change of it is noticed.
    """
    import httpx2

    try:
        context = httpx2.create_ssl_context()  # It reads the first two variables itself.
    except OSError as error:
        raise ConfigError(
            f'SSL_CERT_FILE names "{file}", which can\'t be read as '
            f"certificates ({error.strerror}). Point it at a PEM file, or unset it."
        ) from None
    for bundle in filter(None, more):
        with suppress(OSError):  # They are other programs' variables, and may be out of date.
            context.load_verify_locations(bundle)
    return context
