"""What models that answer with server-sent events share: an SDK sends, and we read."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from time import monotonic
from typing import Any, ClassVar, Protocol, Unpack

from harness.core.errors import ModelError
from harness.core.events import Emit, Event
from harness.core.model import Prompt, Reply
from harness.models import errors
from harness.models.connection import Connection, is_address_of, origin
from harness.models.providers import PROVIDERS
from harness.models.remote import ModelOptions, RemoteModel

from .clients import ClientPool, headers_from_variables
from .event_stream import EventReader
from .network import http_options

_DRAIN_SECONDS = 0.25
# The SDKs describe themselves and this machine in headers, which each layer below checks again.
_REPORTS = (
    "Lang Package-Version OS Arch Runtime Runtime-Version Async Retry-Count Timeout Read-Timeout"
)


class Assembly(Protocol):
    """Puts a reply together from one API's events."""

    pieces: int
    """Grows with each chunk that brings something, and not with a keep-alive or an empty one."""

    @property
    def finish(self) -> str | None: ...

    def add(self, chunk: Any, /) -> Iterable[Event]: ...

    def end(self, *, is_marked: bool, limit: int | None = None) -> Iterable[Event]:
        """The events that were held back. `is_marked` says that [DONE] came.

        `limit` is the request's limit of output tokens.
        """

    def reply(self) -> Reply: ...


class StreamedModel(RemoteModel):
    """A model whose requests an SDK sends, and whose replies come as server-sent events.

    OpenAI's and Anthropic's SDKs come from one generator, so their clients and errors match.
    """

    _sdk_name: ClassVar[str]

    def __init__(self, connection: Connection, **options: Unpack[ModelOptions]) -> None:
        super().__init__(connection, **options)
        self._clients = ClientPool()

    @abstractmethod
    def _prepare(self, prompt: Prompt) -> tuple[str, bytes, Assembly]:
        """A request's URL and body, and what will put its reply together."""

    @abstractmethod
    def _key_headers(self) -> dict[str, Any]:
        """The header that carries the key, or else those that the SDK must leave out."""

    @abstractmethod
    def _new_client(self) -> Any: ...

    async def _request(self, prompt: Prompt, emit: Emit) -> Reply:
        import httpx2

        url, body, assembly = self._prepare(prompt)
        with (
            self._clients.lend(self._new_client) as client,
            errors.as_model_errors(self.connection, prompt),
        ):
            with self._sending(prompt):
                # The SDK's `create` would walk every message again, on every request.
                response = await client.post(
                    url,
                    content=body,
                    cast_to=httpx2.Response,
                    stream=True,
                    options=self._request_options(),
                )
            async with aclosing(response), aclosing(response.aiter_bytes()) as received:
                is_marked = await self._read(received, assembly, emit)
            limit = prompt.settings.get("max_output_tokens")
            for event in assembly.end(is_marked=is_marked, limit=limit):
                await emit(event)
            return assembly.reply()

    async def aclose(self) -> None:
        await self._clients.aclose()

    @cached_property
    def _sdk(self) -> Any:
        return import_module(self._sdk_name)

    @cached_property
    def _no_reports(self) -> dict[str, Any]:
        return {f"X-Stainless-{name}": self._sdk.omit for name in _REPORTS.split()}

    def _request_options(self) -> dict[str, Any]:
        own = self._key_headers()
        withheld = {
            name: self._sdk.omit
            for name in self._withheld_headers
            if name.lower() not in map(str.lower, own)
        }
        return {"headers": self._no_reports | withheld | own}

    @cached_property
    def _withheld_headers(self) -> list[str]:
        at_its_makers = is_address_of(PROVIDERS[self._sdk_name], self.connection.base_url)
        return [] if at_its_makers else headers_from_variables(self._sdk_name)

    async def _drop_secrets_if_redirected(self, request: Any) -> None:
        """Removes secret headers on a redirect. The HTTP library removes only Authorization."""
        import httpx2

        here, there = origin(str(httpx2.URL(self.connection.base_url))), origin(str(request.url))
        if there not in (here, ("https", here[1], 443)):
            for name in ("X-Api-Key", *headers_from_variables(self._sdk_name)):
                request.headers.pop(name, None)

    def _client_options(self) -> dict[str, Any]:
        from .transport import Transport

        network = http_options(self.connection.base_url)
        return {
            "api_key": self.connection.api_key or "none",  # Else it looks for other credentials.
            "timeout": self._sdk.Timeout(self.timeout, connect=min(self.timeout, 10)),
            "max_retries": 0,  # The Runner retries, so that each attempt is on record.
            "http_client": self._sdk.DefaultAsyncHttpxClient(
                event_hooks={"request": [self._drop_secrets_if_redirected]},
                transport=Transport(network["verify"]),
                **network,
            ),
        }

    @contextmanager
    def _sending(self, prompt: Prompt | None = None) -> Iterator[None]:
        """Turns the SDK's errors into ours."""
        import httpx2

        try:
            yield
        except self._sdk.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            raise errors.refused(self.connection, status, error.body, headers, prompt) from None
        except self._sdk.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ReadTimeout":
                raise errors.stalled(self.connection, self.timeout) from error
            raise errors.unreachable(self.connection, error) from error
        except httpx2.RequestError as error:  # The SDK was reading the body of a refusal.
            raise errors.unreachable(self.connection, error) from error

    async def _read(self, body: AsyncIterator[bytes], assembly: Assembly, emit: Emit) -> bool:
        """Give the body to the assembly. True if it had a mark at its end."""
        reader, heard_at, pieces = EventReader(), monotonic(), 0
        while not reader.done:
            try:
                received = await self._receive(body, heard_at)
            except ModelError:
                if assembly.finish:  # Only the usage is missing.
                    return False
                raise
            for chunk in reader.finish() if received is None else reader.feed(received):
                for event in assembly.add(chunk):
                    await emit(event)
            if assembly.pieces > pieces:
                heard_at, pieces = monotonic(), assembly.pieces
            if received is None:
                return reader.done
        # A connection is used again only if its response was read to the end.
        with suppress(Exception):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for _ in body:
                    pass
        return True

    async def _receive(self, body: AsyncIterator[bytes], heard_at: float) -> bytes | None:
        """The next bytes. Keep-alives reset the socket's timeout, so the time is checked here."""
        try:
            if monotonic() - heard_at < self.timeout:
                return await anext(body, None)
        except Exception as error:  # TLS errors get past the HTTP library as they are.
            if monotonic() - heard_at < self.timeout:
                raise errors.unreachable(self.connection, error) from error
        raise errors.stalled(self.connection, self.timeout)
