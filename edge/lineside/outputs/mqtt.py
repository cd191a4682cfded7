"""Verdicts, alarms and health to an MQTT broker. They are sent from the journal, so an outage loses nothing."""

import asyncio
import importlib.util
import logging
import ssl
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta

from lineside.devices import Device, Link
from lineside.errors import DeviceError, UserError
from lineside.journal.format import RECORD_KINDS
from lineside.journal.reader import Journal, Row
from lineside.records import Curve, Reading
from lineside.service import SENT_SEQ, Box, ServiceSettings
from lineside.settings import TcpPort
from lineside.status import Status

if TYPE_CHECKING:
    from aiomqtt import Client

KINDS = (*RECORD_KINDS, "part", "alarm", "alarm-ended", "ack", "label", "bypass", "bypass-ended", "relearn", "health")
WINDOW = 100  # messages that may await the broker's acknowledgement
GATHER_S = 0.2  # entries are sent in groups, which keeps this off the path from part to lamp
REMEMBER_S = 5  # between two writes of the position; a crash repeats at most this much
HEALTH_S = 30
RETRY_S = 1.5


class MqttSettings(ServiceSettings, frozen=True, kw_only=True):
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
        """Reads the files anew, so that renewed ones serve from the next connection."""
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
        port = self.port or (8883 if self.tls else 1883)
        return {"port": port, "tls_context": context, "username": self.username, "password": password}

    def describe(self, box: str) -> str:
        if not importlib.util.find_spec("aiomqtt"):
            raise UserError("[mqtt] needs the `mqtt` extra: in a checkout, run pip install '.[mqtt]'")
        how = "with TLS" if self.tls else "unencrypted"
        return f"calls the broker at {self.host}:{self.connection()['port']}, {how}, under {self.topic}/{_level(box)}"

    def open(self, link: Link, box: Box) -> Device:
        return Sender(self, link, box)


class Sender:
    def __init__(self, settings: MqttSettings, link: Link, box: Box) -> None:
        self._settings, self._link, self._box = settings, link, box
        self._topic = f"{settings.topic}/{_level(box.name)}"
        self._sent_seq = int(link.memo.get(SENT_SEQ, 0))
        self._remembered_s = 0.0

    async def run(self) -> None:
        import aiomqtt

        offline = msgspec.json.encode({"box": self._box.name, "online": False})
        quiet = logging.Logger("mqtt", logging.CRITICAL)  # the link logs a failure once, not at each attempt
        try:
            client = aiomqtt.Client(
                self._settings.host,
                identifier=f"lineside-{self._box.name}",
                will=aiomqtt.Will(f"{self._topic}/health", offline, qos=1, retain=True),
                keepalive=10,
                max_inflight_messages=WINDOW,
                logger=quiet,
                **await asyncio.to_thread(self._settings.connection),
            )
            async with client:
                self._link.up()
                try:
                    await self._send(client)
                except asyncio.CancelledError:  # a clean goodbye drops the will
                    await client.publish(f"{self._topic}/health", offline, qos=1, retain=True, timeout=1)
                    raise
                finally:
                    self._remember()
        except (aiomqtt.MqttError, UserError) as error:
            self._link.down(f"{self._settings.host}: {error}")
            if (task := asyncio.current_task()) and not task.cancelling():
                await asyncio.sleep(RETRY_S)
            raise DeviceError(f"{self._settings.host}: {error}") from error

    async def _send(self, client: "Client") -> None:
        told, told_s = None, 0.0
        while True:
            status = self._box.status()
            health = _health(status)
            if health != told or time.monotonic() > told_s + HEALTH_S:
                told, told_s = health, time.monotonic()
                payload = health | {"time_s": status.time_s, "outcomes": status.outcomes}
                await client.publish(
                    f"{self._topic}/health", msgspec.json.encode(payload), qos=1, retain=True, timeout=3
                )
            while self._sent_seq < status.journal.stored_seq:
                messages, through = await asyncio.to_thread(self._read, status.journal.stored_seq)
                # Tasks start in order, and one connection keeps that order.
                sending = (client.publish(*message, qos=1, timeout=3) for message in messages)
                for result in await asyncio.gather(*sending, return_exceptions=True):
                    if result:
                        raise result
                self._sent_seq = through
                if time.monotonic() > self._remembered_s + REMEMBER_S:
                    self._remember()
            try:
                await asyncio.wait_for(self._box.committed(self._sent_seq), 1)
            except TimeoutError:
                self._remember()
            await asyncio.sleep(GATHER_S)

    def _remember(self) -> None:
        self._remembered_s = time.monotonic()
        if (position := str(self._sent_seq).encode()) != self._link.memo.get(SENT_SEQ):
            self._link.submit(memo={SENT_SEQ: position})

    def _read(self, newest: int) -> tuple[list[tuple[str, bytes]], int]:
        with Journal(self._box.data_dir) as journal:
            rows = list(journal.rows(kinds=KINDS, after=self._sent_seq, through=newest, limit=WINDOW))
            identity = journal.identity()
        return [self._message(row, identity) for row in rows], rows[-1][0].seq if len(rows) == WINDOW else newest

    def _message(self, row: Row, journal_id: str) -> tuple[str, bytes]:
        entry, verdict = row
        head = {"id": f"{journal_id}-{entry.seq}", "box": self._box.name, "station": entry.station, "seq": entry.seq}
        head |= {"time_s": entry.time_s, "clock_set": entry.clock_set}
        if verdict and isinstance(entry.event, (Curve, Reading)):
            body = verdict.public() | {"kind": "verdict", "values": entry.event.values, "units": entry.event.units}
        else:
            body = msgspec.to_builtins(entry.event)
            if "seq" in body:
                body["record_seq"] = body.pop("seq")
        return f"{self._topic}/{_level(entry.station)}/{body['kind']}", msgspec.json.encode(body | head)


def _level(name: str) -> str:
    """A name stays one level of a topic, and is no wildcard."""
    return quote(name, safe="") or "-"


def _health(status: Status) -> dict[str, Any]:
    return {
        "box": status.box,
        "online": True,
        "config": status.config,
        "clock_set": status.clock_set,
        "lamps": {name: station.lamp.words() for name, station in status.stations.items()},
        "bypassed": [name for name, station in status.stations.items() if station.bypass],
        "down": {name: device.reason for name, device in status.devices.items() if not device.up},
        "journal": {"up": status.journal.up, "lost": status.journal.lost},
    }
