"""A source, a light and a check that lineside does not have. As a module, this is `lineside` with those added."""

import asyncio
from pathlib import Path

from lineside import checks, devices
from lineside.__main__ import main
from lineside.checks.base import Check, CheckSettings
from lineside.core.records import Finding, Outcome, Reading
from lineside.devices.base import LightSettings, SourceSettings
from lineside.devices.light import BaseLight


class ListSettings(SourceSettings, frozen=True, kw_only=True):
    gives = "readings"

    numbers: tuple[float, ...]

    def channel_names(self):
        return ("value",)

    def open(self, link):
        return ListSource(self.numbers, link)


class ListSource:
    def __init__(self, numbers, link):
        self.numbers, self.link = numbers, link

    async def run(self):
        self.link.up()
        self.link.submit(*[Reading(values={"value": number}) for number in self.numbers])
        await asyncio.Future()


class FileLightSettings(LightSettings, frozen=True, kw_only=True):
    file: Path

    def open(self, link):
        return FileLight(self, link)


class FileLight(BaseLight):
    def __init__(self, settings, link):
        super().__init__(settings, link)
        self.file = settings.file

    async def run(self):
        await self.keep_showing(self.send, flashes_itself=True)

    async def send(self, lamp):
        self.file.write_text("red" if lamp.red else "not red")


class EvenSettings(CheckSettings, frozen=True, kw_only=True):
    takes = "channel"
    raises = "nok"

    def build(self, fitted):
        return Even()


class Even(Check):
    def judge(self, records):
        odd, even = (
            Finding(check="even", outcome=Outcome.NOK, reason="it is odd"),
            Finding(check="even", outcome=Outcome.OK),
        )
        return [odd if record.number("value") % 2 else even for record in records]


if __name__ == "__main__":
    devices.SOURCE_KINDS["list"] = "tests.support.new_kinds:ListSettings"
    devices.LIGHT_KINDS["file"] = "tests.support.new_kinds:FileLightSettings"
    checks.KINDS["even"] = "tests.support.new_kinds:EvenSettings"
    main()
