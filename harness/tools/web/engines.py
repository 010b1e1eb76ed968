"""The search engines: how each is asked, and how its answer is read."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qs

from pydantic import BaseModel, ValidationError

from harness.core.errors import ConfigError, ToolError

from .download import Download, Downloader
from .page_text import parsed


@dataclass(frozen=True)
class FoundPage:
    """One page that a search found."""

    title: str
    url: str
    snippet: str


class Engine(Protocol):
    """A search engine that `web_search` can ask."""

    name: str

    async def search(self, web: Downloader, query: str, count: int) -> list[FoundPage]: ...


def engine_named(name: str, url: str | None) -> Engine:
    match name.lower():
        case "brave":
            return Brave(url or "https://api.search.brave.com/res/v1/web/search")
        case "duckduckgo":
            return DuckDuckGo(url or "https://html.duckduckgo.com/html/")
    raise ConfigError(f'There is no search engine "{name}". Use "duckduckgo" or "brave".')


class _BraveResult(BaseModel):
    """One page in Brave's answer."""

    title: str
    url: str
    description: str | None = None


class _BraveWeb(BaseModel):
    """The part of Brave's answer that lists web pages."""

    results: list[_BraveResult] = []


class _BraveAnswer(BaseModel):
    """Brave's answer to a query."""

    web: _BraveWeb | None = None


class Brave:
    """Searches with Brave's API, which needs a key."""

    name = "Brave"

    def __init__(self, url: str) -> None:
        self._url = url
        self._key = os.environ.get("BRAVE_API_KEY", "").strip()
        # A header that can't be sent is quoted in the error, which would store the key.
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise ConfigError('Set BRAVE_API_KEY to your Brave key, or search with "duckduckgo".')

    async def search(self, web: Downloader, query: str, count: int) -> list[FoundPage]:
        params = {"q": query, "count": str(count), "text_decorations": "false"}
        download = await web.get(
            web.check(self._url).copy_merge_params(params),
            {"Accept": "application/json", "X-Subscription-Token": self._key},
        )
        if download.status in (401, 403, 422):
            raise ToolError(
                f"Brave refused the key or the query (HTTP {download.status}). "
                "Ask the user to check BRAVE_API_KEY."
            )
        _require_results(self.name, download)
        try:
            found = _BraveAnswer.model_validate_json(download.body).web or _BraveWeb()
        except ValidationError:
            raise ToolError("Brave's answer is not a list of results. Try again later.") from None
        return [
            FoundPage(html.unescape(each.title), each.url, html.unescape(each.description or ""))
            for each in found.results[:count]
        ]


class DuckDuckGo:
    """Searches DuckDuckGo's page for browsers without JavaScript, since it has no API for this."""

    name = "DuckDuckGo"

    def __init__(self, url: str) -> None:
        self._url = url

    async def search(self, web: Downloader, query: str, count: int) -> list[FoundPage]:
        download = await web.get(web.check(self._url).copy_merge_params({"q": query}))
        _require_results(self.name, download)
        page = parsed(download)
        results = []
        for entry in page.select(".result:not(.result--ad)"):
            if link := entry.select_one("a.result__a[href]"):
                snippet = entry.select_one(".result__snippet")
                url = _destination(str(link["href"]))
                results.append(FoundPage(link.text, url, snippet.text if snippet else ""))
        if not results and not page.select_one(".no-results"):
            raise ToolError("DuckDuckGo sent no page of results; it may take this for a bot.")
        return results[:count]


def _destination(link: str) -> str:
    """Links go through DuckDuckGo's own redirect, which has the real one in `uddg`."""
    return parse_qs(link.partition("?")[2]).get("uddg", [link])[0]


def _require_results(engine: str, download: Download) -> None:
    # DuckDuckGo says "too many requests" with 202.
    if download.status in (202, 429):
        raise ToolError(f"{engine} is limiting requests (HTTP {download.status}). Try again later.")
    if download.status != 200:
        raise ToolError(f"{engine} answered with HTTP {download.status}.")
