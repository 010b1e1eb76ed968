"""One address that speaks both of OpenAI's APIs, as its own does and gateways to it do."""

from tests.support.servers.chat_completions import ChatServer
from tests.support.servers.responses import ResponsesServer


class _ByApi:
    """A method or value of the dialect that the latest request spoke."""

    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, server, owner):
        dialect = ResponsesServer if server.apis[-1] == "responses" else ChatServer
        member = getattr(dialect, self.name)
        return member.__get__(server) if callable(member) else member


class OpenAIServer(ResponsesServer):
    """It takes one request at a time. `apis` holds where each went."""

    path, end_marker = _ByApi(), _ByApi()
    check, check_tools, stream = _ByApi(), _ByApi(), _ByApi()
    last_user_text, prompt_tokens = _ByApi(), _ByApi()

    def __init__(self):
        super().__init__()
        self.apis = []

    def _receive(self, path, headers, body):
        self.apis.append(path.split("/")[2])
        return super()._receive(path, headers, body)
