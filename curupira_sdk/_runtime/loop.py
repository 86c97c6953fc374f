"""One event loop for a process, driven from plain code. Imported only when something is async."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, Awaitable, Generator, Iterable
from contextlib import suppress
from typing import Any

_CANCEL_SECONDS = 5  # a task that ignores cancellation must not hang the host
_END = object()


class Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)

    def wait(self, awaitable: Awaitable[Any]) -> Any:
        task = asyncio.ensure_future(awaitable, loop=self._loop)
        try:
            return self._loop.run_until_complete(task)
        finally:
            self._cancel([task])

    def iterate(self, source: AsyncIterable[Any]) -> Generator[Any, None, None]:
        """Pull one item at a time, all in one task: task groups and context variables that
        span a `yield` belong to the task that entered them."""
        ready: asyncio.Queue[Any] = asyncio.Queue()
        wanted: asyncio.Queue[bool] = asyncio.Queue()

        async def pump() -> None:
            items = aiter(source)
            try:
                async for item in items:
                    ready.put_nowait(item)
                    if not await wanted.get():
                        break
            finally:
                if close := getattr(items, "aclose", None):
                    await close()

        task = self._loop.create_task(pump())
        task.add_done_callback(lambda _: ready.put_nowait(_END))
        try:
            while (item := self.wait(ready.get())) is not _END:
                yield item
                wanted.put_nowait(True)
            task.result()
        except GeneratorExit:
            wanted.put_nowait(False)
            self.wait(task)
            raise
        finally:
            self._cancel([task])

    def wake(self) -> None:
        """From any thread: let it see a signal. Windows' default loop does so by itself."""
        if isinstance(self._loop, asyncio.SelectorEventLoop):
            with suppress(RuntimeError):  # it has just been closed
                self._loop.call_soon_threadsafe(lambda: None)

    def close(self) -> None:
        try:
            self._cancel(asyncio.all_tasks(self._loop))
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        finally:
            asyncio.set_event_loop(None)
            self._loop.close()

    def _cancel(self, tasks: Iterable[asyncio.Future[Any]]) -> None:
        if pending := [task for task in tasks if task.cancel()]:
            self._loop.run_until_complete(asyncio.wait(pending, timeout=_CANCEL_SECONDS))
