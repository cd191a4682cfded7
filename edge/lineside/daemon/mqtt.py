"""Verdicts, alarms and health to an MQTT broker. They are sent from the journal, so an outage loses nothing."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING, Any

import msgspec

from lineside.config.mqtt import MqttSettings, topic_level
from lineside.core.errors import DeviceError, UserError
from lineside.core.events import WaitEnded
from lineside.core.records import Curve, Reading
from lineside.core.status import Status
from lineside.daemon.box import SENT_SEQ, Box
from lineside.devices.base import Link
from lineside.journal.format import RECORD_KINDS
from lineside.journal.reader import Journal, Row

if TYPE_CHECKING:
    from aiomqtt import Client

KINDS = (  # of the entries that are published
    *(*RECORD_KINDS, "wait-ended", "reading-undone", "part", "alarm", "alarm-ended", "health", "challenge-ended"),
    *("ack", "decision", "label", "bypass", "bypass-ended", "relearn", "challenge"),
)
MAX_IN_FLIGHT = 100  # messages that may await the broker's acknowledgement
GATHER_S = 0.2  # entries are sent in groups, which keeps this off the path from part to lamp
STORE_POSITION_S = 5  # between two writes of the position; a crash repeats at most this much
HEALTH_S = 30  # the box's health is sent this often, and whenever it changes
RETRY_S = 1.5


class Sender:
    """The `[mqtt]` service. It publishes the journal's entries in order, and remembers how far it has got."""

    def __init__(self, settings: MqttSettings, link: Link, box: Box) -> None:
        self._settings, self._link, self._box = settings, link, box
        self._topic = f"{settings.topic}/{topic_level(box.name)}"
        self._sent_seq = int(link.memo.get(SENT_SEQ, 0))
        self._position_stored_s = 0.0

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
                max_inflight_messages=MAX_IN_FLIGHT,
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
                    self._store_position()
        except (aiomqtt.MqttError, UserError) as error:
            self._link.down(f"{self._settings.host}: {error}")
            if (task := asyncio.current_task()) and not task.cancelling():
                await asyncio.sleep(RETRY_S)
            raise DeviceError(f"{self._settings.host}: {error}") from error

    async def _send(self, client: "Client") -> None:
        """Publish the box's health and the journal's new entries, for as long as the connection lasts."""
        last_health, last_health_s = None, 0.0
        while True:
            status = self._box.status()
            health = _health(status)
            if health != last_health or time.monotonic() > last_health_s + HEALTH_S:
                last_health, last_health_s = health, time.monotonic()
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
                if time.monotonic() > self._position_stored_s + STORE_POSITION_S:
                    self._store_position()
            try:
                await asyncio.wait_for(self._box.committed(self._sent_seq), 1)
            except TimeoutError:
                self._store_position()
            await asyncio.sleep(GATHER_S)

    def _store_position(self) -> None:
        """Store how far the broker has got, for after a restart."""
        self._position_stored_s = time.monotonic()
        if (position := str(self._sent_seq).encode()) != self._link.memo.get(SENT_SEQ):
            self._link.submit(memo={SENT_SEQ: position})

    def _read(self, newest: int) -> tuple[list[tuple[str, bytes]], int]:
        """Return the next messages, each with its topic, and the `seq` up to which they reach."""
        messages = []
        with Journal(self._box.data_dir) as journal:
            rows = list(
                journal.rows(kinds=KINDS, after=self._sent_seq, through=newest, limit=MAX_IN_FLIGHT, bulk=False)
            )
            for entry, verdict in rows:
                # A record that waits for its program is sent when the wait ends.
                if isinstance(entry.event, WaitEnded):
                    if not (record_row := journal.row(entry.event.record_seq, bulk=False)):
                        continue
                    entry, verdict = record_row
                if not (verdict and verdict.is_waiting()):
                    messages.append(self._message((entry, verdict), journal.uid(entry.seq)))
        return messages, rows[-1][0].seq if len(rows) == MAX_IN_FLIGHT else newest

    def _message(self, row: Row, uid: str) -> tuple[str, bytes]:
        """Return one entry's topic and JSON."""
        entry, verdict = row
        head = {"id": uid, "box": self._box.name, "station": entry.station, "seq": entry.seq}
        head |= {"time_s": entry.time_s, "clock_set": entry.clock_set}
        if verdict and isinstance(entry.event, (Curve, Reading)):
            body = verdict.public() | {"kind": "verdict", "values": entry.event.values, "units": entry.event.units}
        else:
            body = msgspec.to_builtins(entry.event)
            if "seq" in body:
                body["record_seq"] = body.pop("seq")
        return f"{self._topic}/{topic_level(entry.station)}/{body['kind']}", msgspec.json.encode(body | head)


def _health(status: Status) -> dict[str, Any]:
    """Return what the health message says, without what changes all the time."""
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
