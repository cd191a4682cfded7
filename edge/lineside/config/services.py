"""The tables that switch on the daemon's services: the page and the MQTT sender."""

import hashlib
import ipaddress
from pathlib import Path

from lineside.core.errors import UserError
from lineside.core.settings import Settings

# By the table that switches each on. A module is imported only when its table is there.
SERVICES = {
    "web": "lineside.config.web:WebSettings",
    "mqtt": "lineside.config.mqtt:MqttSettings",
}


class ServiceSettings(Settings, frozen=True, kw_only=True):
    """The base class of a service's table."""

    secrets_in_the_clear: bool = False  # whether a password or a PIN may cross the network unencrypted

    def describe(self, box: str) -> str:
        """Say what the service listens on, or whom it calls. Raises UserError if it could not or must not start.

        What only a running line must meet is checked here, since a journal's older configurations must still load.
        """
        raise NotImplementedError

    def credential_files(self) -> list[Path | None]:
        """Return the passwords and certificates that the service reads when it starts."""
        return []

    def credentials_digest(self) -> bytes:
        """Return what changes when one of those files does, so that a reload knows to start the service anew."""
        digest = hashlib.sha256()
        for path in filter(None, self.credential_files()):
            try:
                digest.update(hashlib.sha256(path.read_bytes()).digest())
            except OSError as error:
                raise UserError(f"cannot read {path}: {error.strerror}") from error
        return digest.digest()


def is_loopback(host: str) -> bool:
    """Whether this address or name is the box itself, so that nothing sent to it crosses a network."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
