"""Has the page's long views made in a process of their own.

On a thread they would hold Python's global lock, which the lamp needs several times for each record, and the daemon
would keep the memory that they took. The process is started when it is needed, and ended when it has been idle.
"""

import asyncio
import contextlib
import logging
import sys

import msgspec

from lineside.core.errors import UserError
from lineside.daemon.box import Box
from lineside.daemon.web import searcher
from lineside.daemon.web.reading import View
from lineside.daemon.web.searcher import ANSWER_HEAD, QUESTION_HEAD, ConfigInForce, SearchQuestion
from lineside.daemon.web.views.context import Query

log = logging.getLogger(__name__)

IDLE_S = 300  # between two looks at whether it is still in use
_PIECE_BYTES = 2**15  # an overlay is a megabyte, which in one piece would be copied several times


class SearchProcess:
    def __init__(self, box: Box, idle_s: float = IDLE_S) -> None:
        self._box, self._idle_s = box, idle_s
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()  # it answers one question at a time
        self._was_used = False  # since the last look

    async def run(self, view: View[object], query: Query) -> list[bytes]:
        """Return what the view makes of the daemon as it is now, in pieces to send. Raises UserError."""
        async with self._turn:
            try:
                pieces, is_refusal = await _ask(await self._started(), self._question(view, query))
            except (asyncio.IncompleteReadError, OSError) as error:
                log.error("the page's search process has failed: %s", error)
                await self.close()
                raise UserError("the search was broken off; try again") from error
            except asyncio.CancelledError:
                await self.close()  # or its answer would be taken for that of the next question
                raise
        if is_refusal:
            raise UserError(b"".join(pieces).decode())
        return pieces

    async def prepare(self) -> None:
        """Start the process ahead of the first question, since it takes a moment to load."""
        if not self._turn.locked():
            async with self._turn:
                with contextlib.suppress(OSError):  # a question will report it
                    await self._started()

    async def end_whenever_idle(self) -> None:
        """Run until cancelled."""
        while True:
            self._was_used = False
            await asyncio.sleep(self._idle_s)
            async with self._turn:
                if not self._was_used:
                    await self.close()

    def _question(self, view: View[object], query: Query) -> SearchQuestion:
        box, config = self._box, self._box.config()
        return SearchQuestion(
            view=f"{view.__module__}:{view.__name__}",
            query=query.given,
            data_dir=str(box.data_dir),
            config=ConfigInForce(config.content, str(config.path), config.box, config.taught),
            status=box.status(),
            standing=box.standing_alarms(""),
        )

    async def _started(self) -> asyncio.subprocess.Process:
        self._was_used = True
        if not self._process or self._process.returncode is not None:
            command, pipe = [sys.executable, "-P", "-m", searcher.__name__], asyncio.subprocess.PIPE
            # In a session of its own it gets no Ctrl-C, and the scheduler does not charge its work to the daemon.
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, start_new_session=True
            )
        return self._process

    async def close(self) -> None:
        """End the process. The next question starts another."""
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _ask(process: asyncio.subprocess.Process, question: SearchQuestion) -> tuple[list[bytes], bool]:
    """Return the answer's pieces, and whether it is a refusal."""
    assert process.stdin and process.stdout
    content = msgspec.msgpack.encode(question)
    process.stdin.write(QUESTION_HEAD.pack(len(content)) + content)
    await process.stdin.drain()
    length, is_refusal = ANSWER_HEAD.unpack(await process.stdout.readexactly(ANSWER_HEAD.size))
    sizes = [min(_PIECE_BYTES, length - start) for start in range(0, length, _PIECE_BYTES)]
    return [await process.stdout.readexactly(size) for size in sizes], is_refusal
