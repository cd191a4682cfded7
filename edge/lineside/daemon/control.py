"""Reaching the running daemon: one line of JSON each way, over a Unix socket in `data_dir`."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.events import Command, Label, Text
from lineside.core.status import Status

SOCKET_NAME = "control.sock"
ANSWER_S = 10
RELOAD_S = 120  # loading large models on a small box
_MAX_SOCKET_PATH = 100  # bytes; Linux allows 107


class NotRunning(UserError):
    """No daemon is running on that `data_dir`."""


class ControlRequest(Struct, frozen=True):
    """What a command asks of the daemon."""

    action: Literal["status", "tell", "reload"] = "tell"
    station: str = ""
    command: Command | None = None
    by: Text = ""  # these two are for a reload, and go into its `Checkpoint`
    via: Text = "reload"
    only_taught: bool = False  # the reload takes up what was taught, and nothing else that may have been edited
    labels: list[Label] = []  # in the place of `command`


class ControlReply(Struct, frozen=True, kw_only=True):
    """The daemon's answer: an error, or else a message or the status."""

    error: str = ""
    message: str = ""
    status: Status | None = None


@contextlib.contextmanager
def socket_path(data_dir: Path) -> Iterator[str]:
    """Give a name for the socket that is short enough, however deep `data_dir` lies."""
    folder = os.open(data_dir, os.O_RDONLY)
    try:
        whole = os.fsencode(data_dir / SOCKET_NAME)
        yield os.fsdecode(whole) if len(whole) <= _MAX_SOCKET_PATH else f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def ask(data_dir: Path, request: ControlRequest) -> ControlReply:
    """Send one request to the daemon, and return its reply. Raises UserError if it refuses or cannot be reached."""
    try:
        with socket.socket(socket.AF_UNIX) as link, socket_path(data_dir) as path:
            link.settimeout(RELOAD_S if request.action == "reload" else ANSWER_S)
            link.connect(path)
            link.sendall(msgspec.json.encode(request) + b"\n")
            with link.makefile("rb") as lines:
                reply = msgspec.json.decode(lines.readline(), type=ControlReply)
    except (FileNotFoundError, ConnectionRefusedError) as error:
        raise NotRunning(f"lineside is not running on {data_dir}") from error
    except UnicodeEncodeError as error:
        raise UserError(f"{error.object!r} is not UTF-8 text") from error
    except PermissionError as error:
        raise UserError(f"no permission to reach the daemon on {data_dir}; use sudo, or join its group") from error
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"the daemon on {data_dir} does not answer: {error}") from error
    if reply.error:
        raise UserError(reply.error)
    return reply


def ask_status(data_dir: Path) -> Status:
    status = ask(data_dir, ControlRequest("status")).status
    assert status
    return status
