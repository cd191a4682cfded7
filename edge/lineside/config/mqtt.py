"""The `[mqtt]` table."""

import importlib.util
import ssl
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta

from lineside.config.services import ServiceSettings, is_loopback
from lineside.core.errors import UserError
from lineside.core.settings import TcpPort

_TLS_PORT, _PLAIN_PORT = 8883, 1883  # MQTT's registered ports


class MqttSettings(ServiceSettings, frozen=True, kw_only=True):
    """Which broker the box calls, and with what credentials."""

    host: Annotated[str, Meta(min_length=1)]
    port: TcpPort | None = None
    tls: bool = True
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None  # not the password itself, as the journal keeps a copy of the configuration
    topic: Annotated[str, Meta(pattern=r"^[^+#$\x00][^+#\x00]*$", max_length=200)] = "lineside"

    def __post_init__(self) -> None:
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("`ca_file`, `cert_file` and `key_file` need `tls`")
        if (self.password_file and not self.username) or (self.key_file and not self.cert_file):
            raise ValueError("`password_file` needs `username`, and `key_file` needs `cert_file`")

    def connection(self) -> dict[str, Any]:
        """Return the MQTT client's arguments. It reads the files anew, so that renewed ones are taken up."""
        context = None
        try:
            if self.tls:
                context = ssl.create_default_context(cafile=self.ca_file)
                if self.cert_file:
                    context.load_cert_chain(self.cert_file, self.key_file, password="")
            password = self.password_file.read_text("utf-8-sig").rstrip("\r\n") if self.password_file else None
        except (OSError, UnicodeError) as error:
            files = filter(None, (self.ca_file, self.cert_file, self.key_file, self.password_file))
            raise UserError(f"mqtt: cannot read one of {', '.join(map(str, files))}: {error}") from error
        port = self.port or (_TLS_PORT if self.tls else _PLAIN_PORT)
        return {"port": port, "tls_context": context, "username": self.username, "password": password}

    def credential_files(self) -> list[Path | None]:
        return [self.ca_file, self.cert_file, self.key_file, self.password_file]

    def describe(self, box: str) -> str:
        if self.password_file and not (self.tls or is_loopback(self.host) or self.secrets_in_the_clear):
            raise UserError(
                f"mqtt: the password would cross the network to {self.host} in the clear. Take `tls = false` out, or"
                " set `secrets_in_the_clear = true` under [mqtt]"
            )
        if not importlib.util.find_spec("aiomqtt"):
            raise UserError("[mqtt] needs the `mqtt` extra: in a checkout, run pip install '.[mqtt]'")
        how = "with TLS" if self.tls else "unencrypted"
        return (
            f"calls the broker at {self.host}:{self.connection()['port']}, {how}, under {self.topic}/{topic_level(box)}"
        )


def topic_level(name: str) -> str:
    """Escape a name so that it is one level of a topic, and no wildcard."""
    return quote(name, safe="") or "-"
