"""Telling systemd how the daemon is."""

import contextlib
import os
import socket
from pathlib import Path


def notify(message: str) -> None:
    """Send systemd a message such as READY=1. Outside systemd, this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            # An address that starts with @ is an abstract socket, whose real name starts with NUL.
            link.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def runtime_directory() -> Path | None:
    """Return the service's folder in memory, which is kept until the box is switched off."""
    folder = os.environ.get("RUNTIME_DIRECTORY")
    return Path(folder) if folder else None


def running_copy() -> Path | None:
    """Return where the configuration in use is kept for `clear-lights`, as the file itself may be broken by then."""
    folder = runtime_directory()
    return folder / "running.toml" if folder else None
