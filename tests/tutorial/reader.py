"""Follows docs/tutorial.md as a reader would, and compares what is printed with what the page shows.

In a `console` block, `$ make ...`, `> order` and `^C` go to the first terminal, and any other `$ command` to the
second. The lines after one are its output, where … stands for any text and a line of only … for any lines.
A `diff` block is an edit of station.toml.
"""

import os
import re
import signal
import subprocess
from typing import NamedTuple

from tests.support.demos import COMMAND, Demo, station_on_free_ports
from tests.support.needs import ROOT, program
from tests.support.rig import until

TUTORIAL = ROOT / "docs/tutorial.md"

# What differs from run to run. Shown output of one of these forms stands for anything of that form.
VARYING = [
    r"http://127\.0\.0\.1:\d+",
    r"\b[0-9a-f]{12,64}\b",  # a checksum
    r"\d{4}-\d\d-\d\d",
    r"\d\d:\d\d(?::\d\d)?",
    r"alarm \d+",
    r"records \d+(?:-| to )\d+",
    r"(?:early|late|night) shift",
    r"● [a-z ]+wheel-bolts",  # `make demo` does not wait for the lamp before it prints
]
# The station prints the lamp when somebody changes it from the second terminal. The tutorial leaves that out.
LAMP_LINES = r"(?:● [a-z ]+\n)*"


class Step(NamedTuple):
    kind: str  # "$", ">", "^C", "edit" or "picture"
    text: str
    output: list[str]


def steps():
    """Yield what the tutorial asks for, in order."""
    for block in re.finditer(
        r"^```(\w*)\n(.*?)^```|^!\[.*?\]\(tutorial/(.*?)\.png\)", TUTORIAL.read_text(), re.M | re.S
    ):
        language, body, picture = block.groups()
        if picture:
            yield Step("picture", picture, [])
        elif language == "diff":
            yield Step("edit", body, [])
        else:
            assert language == "console", f"no test follows a {language!r} block"
            before, *found = re.split(r"^(\$|>|\^C) ?(.*)\n", body, flags=re.M)
            assert not before, f"output with no command: {before}"
            for kind, text, output in zip(found[::3], found[1::3], found[2::3], strict=True):
                yield Step(kind, text, output.splitlines())


def pattern_of(output):
    """Return the regular expression for these lines of shown output."""
    return "".join(r"(?:.*\n)*?" if line.strip() == "…" else _line_pattern(line) for line in output)


def _line_pattern(line):
    pattern = ""
    for piece in re.split(f"(…|{'|'.join(VARYING)})", line):
        forms = [form for form in VARYING if re.fullmatch(form, piece)]
        pattern += ".*" if piece == "…" else forms[0] if forms else re.escape(piece)
    return pattern + r" *\n"


class Reader:
    """A person at a checkout in `folder`, in which make finds everything installed."""

    def __init__(self, folder):
        self._folder = self._second_terminal_in = folder
        self._environment = {**os.environ, "PATH": os.defpath}  # the second terminal's
        self._first_terminal = None
        self._read_to = 0
        (folder / "Makefile").symlink_to(ROOT / "Makefile")
        for name in ("pyproject.toml", "uv.lock", ".tools/bin/uv", ".venv/.box", ".venv/.train"):  # oldest first
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        (folder / ".venv/bin").symlink_to(COMMAND.parent)
        self.page = f"http://127.0.0.1:{station_on_free_ports(folder / 'my-station')[8080]}/"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self._first_terminal:
            self._first_terminal.kill_all()

    def follow(self, take_picture):
        for step in steps():
            if step.kind == "picture":
                take_picture(step.text)
            elif step.kind == "edit":
                self._edit(step.text)
            elif step.kind == "$" and not step.text.startswith("make "):
                self._in_second_terminal(step)
            else:
                self._in_first_terminal(step)
        assert not self._first_terminal, "the tutorial leaves the station running"

    def _in_first_terminal(self, step):
        if step.kind == "^C":
            os.killpg(self._first_terminal.process.pid, signal.SIGINT)
            self._first_terminal.ends_cleanly()
            self._first_terminal = None
            return
        if step.kind == "$":
            assert not self._first_terminal, "the first terminal is in use"
            command = [program("make"), "--silent", *step.text.split()[1:]]
            self._first_terminal = Demo(self._folder, command, cwd=self._folder, stdin=subprocess.PIPE)
            self._read_to = 0
        else:
            self._first_terminal.type_in(step.text)
        printed, expected = self._first_terminal.output, re.compile(LAMP_LINES + pattern_of(step.output))
        found = until(
            lambda: expected.match(printed.read_text(), self._read_to),
            timeout_s=120,  # for 50 parts on a busy machine
            context=lambda: _difference(step, printed.read_text()[self._read_to :]),
        )
        self._read_to = found.end()

    def _in_second_terminal(self, step):
        """Run a command in a shell that has the folder and the PATH which the one before it left."""
        left = self._folder / "shell-state"
        script = f'{step.text} || exit\nprintf "%s\\n" "$PWD" "$PATH" > "$0"'
        done = subprocess.run(
            [program("bash"), "-c", script, left],
            cwd=self._second_terminal_in,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0 and re.fullmatch(pattern_of(step.output), done.stdout), _difference(
            step, done.stdout
        )
        self._second_terminal_in, self._environment["PATH"] = left.read_text().splitlines()

    def _edit(self, diff):
        old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-")
        path = self._folder / "my-station/station.toml"
        assert path.read_text().count(old) == 1, f"station.toml does not have this once:\n{old}"
        path.write_text(path.read_text().replace(old, new))


def _difference(step, printed):
    shown = "\n".join(step.output)
    return f"after `{step.text}`, docs/tutorial.md shows\n{shown}\n\nbut this was printed\n{printed}"
