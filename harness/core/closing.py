"""Closing with `with`, `async with` or a plain call, for whatever has an async `aclose`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from .threads import run_sync


class Closeable(ABC):
    """Gives a class with `aclose` its blocking twin, and makes it a context manager."""

    @abstractmethod
    async def aclose(self) -> None:
        """Release what it holds."""

    def close(self) -> None:
        """The blocking form of `aclose`. A `with` block calls it for you."""
        run_sync(self.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.aclose()
