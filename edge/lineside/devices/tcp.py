"""Opens a TCP connection to a device, and says in plain words why if it cannot."""

import asyncio
import os

from lineside.core.errors import DeviceError


async def connect(protocol: asyncio.BaseProtocol, host: str, port: int, timeout_s: float) -> asyncio.Transport:
    """Connect `protocol` to the device, and return its transport. Raises DeviceError."""
    try:
        async with asyncio.timeout(timeout_s):
            transport, _ = await asyncio.get_running_loop().create_connection(lambda: protocol, host, port)
    except (OSError, ValueError) as error:
        code = getattr(error, "errno", None) or 0  # negative for a name that does not resolve
        cause = os.strerror(code) if code > 0 else str(error) or "no answer"
        raise DeviceError(f"cannot connect to {host}:{port}: {cause}") from error
    return transport
