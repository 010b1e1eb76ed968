"""Proxies and certificate variables work, or the error names the variable."""

import os
import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from harness import ConfigError, ModelError, Runner, RunSnapshot
from harness.models.http.network import http_options
from tests.support.servers import ChatServer
from tests.support.servers.messages import MessagesServer

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in CERTIFICATE_VARIABLES:
            monkeypatch.delenv(name)


def ask(url, model="any"):
    with Runner(model, base_url=url, max_retries=0) as runner:
        return runner.run_turn_sync(RunSnapshot(), "Hi").text


def as_if_remote(server):
    """Another spelling of its loopback address, to which proxy variables apply."""
    return server.url.replace("127.0.0.1", "127.1")


class Socks(socketserver.BaseRequestHandler):
    """SOCKS 5, which takes every connection to the one test server."""

    def handle(self):
        self.request.recv(16)
        self.request.sendall(b"\5\0")
        self.server.asked.append(self.request.recv(300))
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as target:
            other = {self.request: target, target: self.request}
            while data := (source := select.select(other, [], [])[0][0]).recv(65_536):
                other[source].sendall(data)


@pytest.mark.parametrize("scheme", ["socks", "socks5", "SOCKS5H"])
@pytest.mark.parametrize(("kind", "model"), [(ChatServer, "any"), (MessagesServer, "anthropic/c")])
def test_a_request_goes_through_a_socks_proxy(monkeypatch, scheme, kind, model):
    with kind() as server, socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.asked, proxy.target = [], ("127.0.0.1", server.port)
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.server_address[1]}/")
        assert ask(as_if_remote(server), model) == "You said: Hi"
    assert b"127.1" in proxy.asked[0]


@pytest.mark.parametrize("value", ["socks4://me:secret@127.0.0.1:1", "http://127.0.0.1:secret"])
def test_an_unusable_proxy_is_named_without_its_password(server, monkeypatch, value):
    monkeypatch.setenv("all_proxy", value)
    with pytest.raises(ConfigError, match="all_proxy names no proxy") as caught:
        ask(as_if_remote(server))
    assert "secret" not in str(caught.value)
    assert ask(server.url) == "You said: Hi"


@pytest.mark.parametrize("scheme", ["http://", "socks5://", ""])
def test_a_proxy_that_is_down_is_named(server, monkeypatch, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ModelError, match="the proxy in HTTP_PROXY"):
            ask(as_if_remote(server))


@pytest.mark.parametrize(
    ("exceptions", "url", "is_direct"),
    [
        ("localhost, .corp.example", "https://llm.corp.example", True),
        ("*.corp.example", "https://llm.corp.example", True),
        ("corp.example", "https://notcorp.example", False),
        ("10.0.0.0/8,::1,fe80::/10", "http://10.1.2.3:8000", True),
        ("10.0.0.0/8", "http://11.1.2.3:8000", False),
        ("llm.example:8000", "http://llm.example:8000", True),
        ("llm.example:8000", "http://llm.example:9000", False),
        ("*", "https://llm.example", True),
    ],
)
def test_no_proxy_takes_names_ports_and_networks(monkeypatch, exceptions, url, is_direct):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert (http_options(url)["proxy"] is None) == is_direct


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_through_a_variable(monkeypatch, tmp_path, variable):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ChatServer(tls=tls) as server:
        with pytest.raises(ModelError, match="set SSL_CERT_FILE"):
            ask(server.url)
        monkeypatch.setenv(variable, str(tmp_path / "gone.pem"))
        with pytest.raises((ConfigError, ModelError), match=f"^{variable} names|in {variable}"):
            ask(server.url)
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
        assert ask(server.url) == "You said: Hi"


def test_clients_share_one_verifying_tls_context_until_the_variables_change(monkeypatch, tmp_path):
    first, second = (http_options(f"https://{host}.example")["verify"] for host in "ab")
    assert first is second
    assert (first.verify_mode, first.check_hostname) == (ssl.CERT_REQUIRED, True)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert http_options("https://a.example")["verify"] is not first
