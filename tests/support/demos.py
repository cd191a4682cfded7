"""`lineside demo` as a shell starts it."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.needs import ROOT
from tests.support.rig import PATIENCE_S, until

COMMAND = Path(sys.executable).with_name("lineside")


def as_in_a_terminal():
    """Tests that run in a script's background inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Demo:
    """The demo in a process group of its own, as a shell starts it. A mark in the environment finds its children."""

    def __init__(self, folder, command=(COMMAND, "demo"), **options):
        self.temporary, self.output = folder / "tmp", folder / "output"
        self.temporary.mkdir(exist_ok=True)
        self._matched = 0
        self._mark = uuid.uuid4().hex
        environment = os.environ | {"TMPDIR": str(self.temporary), "DEMO_UNDER_TEST": self._mark}
        with self.output.open("w") as output:
            options = {"stdout": output, "stderr": output, "preexec_fn": as_in_a_terminal, **options}
            self.process = subprocess.Popen(command, env=environment, process_group=0, **options)

    def processes(self):
        """The command line of each living process that the test has started, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
        return found

    def running(self, word):
        return [pid for pid, words in self.processes().items() if word in words]

    def has_loaded(self, library):
        return library in Path(f"/proc/{self.process.pid}/maps").read_text()

    def reach(self, stage):
        until(lambda: STAGES[stage](self), context=self.output.read_text)

    def type_in(self, *lines):
        self.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.stdin.flush()

    def prints(self, pattern):
        """Wait until the output has a match after the previous one."""
        found = until(
            lambda: re.compile(pattern).search(self.output.read_text(), self._matched), context=self.output.read_text
        )
        self._matched = found.end()

    def kill_all(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def ends_cleanly(self):
        status = self.process.wait(PATIENCE_S)
        assert not self.processes() and not list(self.temporary.iterdir())
        assert "Traceback" not in self.output.read_text(), self.output.read_text()
        return status


STAGES = {
    "importing": lambda demo: demo.has_loaded("numpy"),
    "starting simulators": lambda demo: demo.running("sim"),
    "starting the daemon": lambda demo: demo.running("run"),
    "running": lambda demo: "wheel-bolts" in demo.output.read_text(),
}


def station_on_free_ports(folder):
    """Put the example station into a folder, with ports that no other test has. Return those by the example's."""
    text, ports = (ROOT / "examples/station.toml").read_text(), {}
    with contextlib.ExitStack() as held:
        for usual in (8080, 4545, 5020):
            ports[usual] = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            assert text.count(f"port = {usual}") == 1
            text = text.replace(f"port = {usual}", f"port = {ports[usual]}")
    folder.mkdir(parents=True)
    (folder / "station.toml").write_text(text)
    return ports
