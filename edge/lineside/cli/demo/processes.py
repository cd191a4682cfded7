"""The demo's simulators and its daemon, each in a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from lineside.core.errors import UserError

_STOP_S = 10  # that a process has to end, before it is killed
# From the daemon's log.
_PAGE_WORDS = "the page is at "
_NO_PAGE_WORDS = "web is down: "


class DemoProcess:
    """A `lineside` command that runs until the `with` block ends. A thread hands each line of its output to `_hear`."""

    def __init__(self, name: str, arguments: Sequence[str], folder: Path) -> None:
        self.name = name
        self._last_line = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "lineside.cli.demo.child", str(os.getpid()), *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=0,  # Ctrl-C reaches only the demo, which then stops the others in order
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def check(self) -> None:
        """Raise UserError, with the process's last words, if it has ended."""
        if self._process.poll() is not None:
            self._reader.join(_STOP_S)
            raise UserError(f"the demo's {self.name} has stopped. Its last line was: {self._last_line}")

    def type_in(self, command: str) -> None:
        """Send a line to its standard input."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # it has ended, which `check` will report
            os.write(self._process.stdin.fileno(), f"{command}\n".encode())

    def _read(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            self._last_line = line.strip()
            self._hear(line)

    def _hear(self, line: str) -> None:
        raise NotImplementedError


class DemoSimulator(DemoProcess):
    """A simulator. `latest` holds the newest value of each fact that it has printed."""

    def __init__(self, name: str, arguments: Sequence[str], folder: Path) -> None:
        self.latest: dict[str, Any] = {}
        super().__init__(name, ["sim", *arguments], folder)

    def _hear(self, line: str) -> None:
        if line.startswith("{"):  # the rest is from standard error
            self.latest.update(json.loads(line))


class DemoDaemon(DemoProcess):
    """The real daemon. `page` is the address of its page, once it has logged that."""

    def __init__(self, config: Path) -> None:
        self.page = ""
        self._why_no_page = ""
        super().__init__("daemon", ["run", config.name], config.parent)

    def check(self) -> None:
        """Also raise if it could not start its page, as when the port is taken. The daemon itself would carry on."""
        super().check()
        if self._why_no_page and not self.page:
            raise UserError(f"the demo's page cannot be served: {self._why_no_page}")

    def _hear(self, line: str) -> None:
        if _PAGE_WORDS in line:
            self.page = line.split()[-1]
        elif _NO_PAGE_WORDS in line:
            self._why_no_page = line.partition(_NO_PAGE_WORDS)[2].strip()
