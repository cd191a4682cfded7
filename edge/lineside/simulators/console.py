"""What all simulators share: JSON lines out, typed commands in."""

import asyncio
import contextlib
import inspect
import json
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

Commands = Mapping[str, Callable[..., object]]  # each is called with the words that follow its name


def say(**facts: Any) -> None:
    """The first line has `address`: a path, or host:port."""
    print(json.dumps(facts), flush=True)


def run(main: Coroutine[Any, Any, None], commands: Commands) -> None:
    """Runs a simulator until it ends or is told to, while it obeys the lines of standard input."""

    async def serve() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, task.cancel)
        # Started with `&`, a read of the terminal must fail rather than stop the process.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        threading.Thread(target=_listen, args=(loop, commands), daemon=True).start()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(serve())


def _listen(loop: asyncio.AbstractEventLoop, commands: Commands) -> None:
    # Unbuffered, because a thread that holds the lock of sys.stdin aborts the interpreter's exit.
    with contextlib.suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            asyncio.run_coroutine_threadsafe(_obey(line.decode(errors="replace"), commands), loop).result()


async def _obey(line: str, commands: Commands) -> None:
    try:
        name, *words = shlex.split(line) or ["help"]
        if name not in commands:
            for known, action in commands.items():
                print(f"{known:16} {(action.__doc__ or '').partition(chr(10))[0]}", file=sys.stderr)
            return
        if inspect.isawaitable(result := commands[name](*words)):
            await result
    except Exception as error:  # a typing mistake must not end the simulator
        say(refused=line.strip(), error=str(error))
    else:
        say(done=line.strip())
