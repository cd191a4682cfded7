"""Runs the short views that read the journal, one at a time on a thread, so that the loop does not wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lineside.daemon.box import Box
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.journal.reader import Journal
from lineside.journal.search import Search

T = TypeVar("T")
View = Callable[[ViewContext, Query], T]


class ViewThread:
    def __init__(self, box: Box) -> None:
        self._box, self._thread = box, ThreadPoolExecutor(1, "page")

    async def run(self, view: View[T], query: Query) -> T:
        """Return what the view makes of the daemon as it is now. Raises UserError."""
        box = self._box
        config, status, standing = box.config(), box.status(), box.standing_alarms("")

        def read() -> T:
            # Opened anew each time, since the daemon begins another file if this one is damaged.
            with Journal(box.data_dir) as journal:
                return view(ViewContext(Search(journal), config, status, standing), query)

        return await asyncio.get_running_loop().run_in_executor(self._thread, read)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
