"""What Modbus polling costs the daemon, and how soon a fault puts green out: python -m tests.benchmarks.modbus

The simulators run in this process, so the CPU time is the daemon's alone. The rival is a plain loop on pymodbus's own
client that polls the same registers at the same pace, and neither judges nor stores anything.
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from lineside.devices.modbus.handover import COUNTER_PACE, WAITING_PACE
from lineside.simulators.modbus.channels import generated
from lineside.simulators.modbus.coils import CoilsSimulator
from lineside.simulators.modbus.plc import PlcSimulator
from lineside.simulators.modbus.waveshare import WaveshareSimulator
from tests.support.modbus_lines import COUNTER, READY, VALUE, station
from tests.support.processes import cpu_s
from tests.support.rig import Rig

SECONDS = 10
RIVAL = """
import asyncio, sys
from pymodbus.client import AsyncModbusTcpClient

async def poll(port):
    client = AsyncModbusTcpClient("127.0.0.1", port=int(port))
    await client.connect()
    while True:
        await client.read_holding_registers(100, count=22)
        await asyncio.sleep(float(sys.argv[1]))

async def main():
    await asyncio.gather(*map(poll, sys.argv[2:]))

asyncio.run(main())
"""


def unheard(**facts):
    pass


def device(table, kind, sim, keys=""):
    address = sim.server.address
    where = f'device = "{address}"' if address.startswith("/") else f'host = "127.0.0.1"\nport = {sim.server.port}'
    return f'[{table}]\nkind = "{kind}"\n{where}\n{keys}\n'


async def share_of_a_core(pid):
    before, began = cpu_s(pid), time.monotonic()
    await asyncio.sleep(SECONDS)
    return f"{100 * (cpu_s(pid) - before) / (time.monotonic() - began):.2f} %"


async def until(condition):
    began = time.monotonic()
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
    return time.monotonic() - began


@contextlib.asynccontextmanager
async def running(*sims):
    tasks = [asyncio.create_task(sim.run()) for sim in sims]
    await until(lambda: all(sim.server.address for sim in sims))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        yield lambda config: asyncio.to_thread(rig.daemon, config)
    for task in tasks:
        task.cancel()


async def rival(plcs, poll_s):
    ports = [str(plc.server.port) for plc in plcs]
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", RIVAL, str(poll_s), *ports)
    await asyncio.sleep(3)
    share = await share_of_a_core(process.pid)
    process.kill()
    await process.wait()
    return share


def interlock_and_counter(plc):
    devices = device("plcs.p", "modbus", plc, "address = 0") + device("sources.a", "modbus", plc, COUNTER + VALUE)
    return devices + station("op", "a", 'plc = "p"')


async def report_idle(name, daemon):
    await asyncio.sleep(WAITING_PACE.for_s + 1)  # until it polls at its resting pace
    print(f"idle, {name}: {await share_of_a_core(daemon.process.pid)} of a core (goal: 0.4 %)")
    await asyncio.to_thread(daemon.stop)


async def idle():
    plc, light = PlcSimulator(generated(), count=0, say=unheard), WaveshareSimulator(serial=True, say=unheard)
    async with running(plc, light) as start:
        for name, config in {
            "the daemon with one reading a day": device("sources.a", "modbus", plc, VALUE + "every_s = 86400"),
            "one source by counter": device("sources.a", "modbus", plc, COUNTER + VALUE),
            "one source by ready and acknowledge": device("sources.a", "modbus", plc, READY + VALUE),
            "the interlock": device("plcs.a", "modbus", plc, "address = 0"),
            "the interlock and a counter, in a station": interlock_and_counter(plc),
            "a relay light": device("lights.a", "waveshare-relay", light),
        }.items():
            await report_idle(name, await start(config))
        print(f"idle, pymodbus's client on one counter: {await rival([plc], COUNTER_PACE.resting_s)}")


async def busy(handshake, keys):
    sent = []
    plcs = [
        PlcSimulator(generated(seed), handshake=handshake, interval_s=0.1, say=lambda **facts: sent.append(facts))
        for seed in range(32)
    ]
    async with running(*plcs) as start:
        sources = [device(f"sources.s{n}", "modbus", plc, keys + VALUE) for n, plc in enumerate(plcs)]
        daemon = await start("".join(sources) + "".join(station(f"op{n}", f"s{n}") for n in range(32)))
        await asyncio.sleep(2)
        before = len(sent)
        share = await share_of_a_core(daemon.process.pid)
        rate = sum("sent" in facts for facts in sent[before:]) / SECONDS
        for plc in plcs:
            plc.pause()
        await asyncio.sleep(1)
        await asyncio.to_thread(daemon.stop)
        made, stored = sum("sent" in facts for facts in sent), sum(not record.fault for record, _ in daemon.judged())
        print(f"32 sources by {handshake}, {rate:.0f} parts/s: {share} (goal: 25 %); {stored} of {made} parts stored")
        if handshake == "counter":
            print(f"pymodbus's client, only polling those 32: {await rival(plcs, COUNTER_PACE.active_s)}")


async def green_drops(serial):
    plc = PlcSimulator(generated(), interval_s=0.2, serial=serial, say=unheard)
    light = (WaveshareSimulator if serial else CoilsSimulator)(serial=serial, say=unheard)
    async with running(plc, light) as start:
        daemon = await start(
            device("sources.a", "modbus", plc, COUNTER + VALUE)
            + device("lights.tower", "waveshare-relay" if serial else "modbus-coils", light)
            + station("op", "a", 'light = "tower"\nlatch = false')
        )
        faults = {name: getattr(plc.server, name) for name in ("silence", "garbage", "half")}
        faults |= {"late": lambda: plc.server.late("0.7", "inf")}
        faults |= {"daemon killed": daemon.process.kill} if serial else {"unplug": plc.server.unplug}
        took = []
        for name, fault in faults.items():
            plc.server.resume()
            await until(lambda: light.board.relays()[2])
            fault()
            took.append(f"{name} {await until(lambda: not light.board.relays()[2]):.2f} s")
        print(f"green out over {'RTU' if serial else 'TCP'} (goal: 3 s): {', '.join(took)}")


async def silent_neighbour():
    sent = []
    plc = PlcSimulator(
        generated(), interval_s=0.2, count=5 * SECONDS, serial=True, say=lambda **facts: sent.append(facts)
    )
    async with running(plc) as start:
        units = [device(f"sources.s{n}", "modbus", plc, f"unit_id = {n}\n{COUNTER}{VALUE}") for n in (1, 2)]
        daemon = await start("".join(units))
        await until(lambda: "finished" in sent[-1])
        await asyncio.to_thread(daemon.stop)
        stored = sum(not record.fault for record, _ in daemon.judged())
        print(f"RTU beside a silent unit, by counter at 5 parts/s: {stored} of {5 * SECONDS} parts stored")


async def main():
    await idle()
    await silent_neighbour()
    await busy("counter", COUNTER)
    await busy("ready", READY)
    await green_drops(serial=False)
    await green_drops(serial=True)


if __name__ == "__main__":
    asyncio.run(main())
