"""What all simulators share: JSON lines out, typed commands in, and a quiet end."""

import asyncio
import contextlib
import inspect
import itertools
import json
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from functools import partial
from typing import Any

Say = Callable[..., object]  # takes facts as keywords, like `say`
Command = Callable[..., object]  # is called with the words that follow its name
Commands = Mapping[str, Command]

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def say(**facts: Any) -> None:
    """Print the facts as one JSON line. A simulator's first line has its `address`: a path, or host:port."""
    try:
        print(json.dumps(facts), flush=True)
    except BrokenPipeError:  # whoever listened has gone, so end as if told to
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        signal.raise_signal(signal.SIGTERM)


def by_name(*commands: Command) -> dict[str, Command]:
    """Return the commands under their functions' names. `help` shows the first line of each one's docstring."""
    return {command.__name__: command for command in commands}


def turns(count: int | None) -> Iterable[int]:
    """Return something to loop over `count` times, or without end for None."""
    return itertools.count() if count is None else range(count)


async def forever() -> None:
    """Wait until the simulator is stopped."""
    await asyncio.Event().wait()


def run(main: Coroutine[Any, Any, None], commands: Commands) -> None:
    """Run a simulator until it ends or gets SIGINT or SIGTERM. Meanwhile, obey the lines of standard input."""

    async def serve() -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(main)
        for stop in _STOP_SIGNALS:
            loop.add_signal_handler(stop, task.cancel)
        read_lines_in_background(partial(_obey_in_loop, loop, commands))
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await task
        finally:
            for stop in _STOP_SIGNALS:  # a second signal must not reach a loop that is closing
                signal.signal(stop, signal.SIG_IGN)

    asyncio.run(serve())


def read_lines_in_background(take: Callable[[str], object]) -> None:
    """Start a thread that calls `take` with each line of standard input."""

    def read() -> None:
        # Unbuffered, because a thread that holds the lock of sys.stdin aborts the interpreter's exit.
        with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                take(line.decode(errors="replace").strip())

    # Started with `&`, a read of the terminal must fail rather than stop the process.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    threading.Thread(target=read, daemon=True).start()


def bound_command(line: str, commands: Commands) -> Callable[[], object]:
    """Return the call that a typed line asks for. Raises ValueError if it is no command, or has the wrong words."""
    name, *words = shlex.split(line)
    if name not in commands:
        raise ValueError(f"no command is called {name!r}: type help")
    command = commands[name]
    try:
        inspect.signature(command).bind(*words)
    except TypeError:
        raise ValueError(f"usage: {_usage(name, command)}") from None
    return partial(command, *words)


def help_lines(commands: Commands) -> list[str]:
    """Return how each command is typed, beside the first line of its docstring."""
    usages = {name: _usage(name, command) for name, command in commands.items()}
    width = max(map(len, usages.values()))
    summaries = {name: (command.__doc__ or "").partition("\n")[0] for name, command in commands.items()}
    return [f"{usages[name]:{width}}  {summaries[name]}" for name in commands]


def _obey_in_loop(loop: asyncio.AbstractEventLoop, commands: Commands, line: str) -> None:
    """From another thread, have the loop obey a line, and wait until it has."""
    obeyed = threading.Event()

    def start() -> None:
        loop.create_task(_obey(line, commands)).add_done_callback(lambda task: obeyed.set())

    with contextlib.suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(start)
        obeyed.wait()


async def _obey(line: str, commands: Commands) -> None:
    """Carry out one typed line, and say whether it was `done` or `refused`."""
    if line.split()[:1] in ([], ["help"]):
        print("\n".join(help_lines(commands)), file=sys.stderr)
        return
    try:
        result = bound_command(line, commands)()
        if inspect.isawaitable(result):
            await result
    except Exception as error:  # a typing mistake must not end the simulator
        say(refused=line, error=str(error))
    else:
        say(done=line)


def _usage(name: str, command: Command) -> str:
    """Return how a command is typed, such as "send VALUE [CHANNEL]"."""
    words = [name]
    for parameter in inspect.signature(command).parameters.values():
        word = parameter.name.upper()
        if parameter.kind is parameter.VAR_POSITIONAL:
            words.append(f"[{word}...]")
        elif parameter.default is parameter.empty:
            words.append(word)
        else:
            words.append(f"[{word}]")
    return " ".join(words)
