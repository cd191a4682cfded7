"""The daemon's four main costs, in about three minutes: `python -m tests.benchmarks.fast [LINESIDE] [--only PART]`.

LINESIDE is the command of another installation, to compare the time from a curve to the lamp with.
"""

import argparse
import asyncio
import http.cookiejar
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from lineside.cli.demo import plant
from lineside.daemon.main import GIVE_BACK_S
from lineside.simulators.modbus.channels import generated
from lineside.simulators.modbus.plc import PlcSimulator
from tests.benchmarks import curve_latency, modbus
from tests.support.lines import gauge_line
from tests.support.needs import SHARED
from tests.support.pages import address
from tests.support.processes import memory_mb
from tests.support.rig import Rig, lineside, until

ROUNDS = 150  # each with a bolt, ten readings, a row from each machine and a look at each station
ENGINEER = {"name": "Engineer", "pin": "482915"}
VIEWS = ("menus", "parts", "records", "alarms", "trends", "overlay", "rates", "activity", "health", "suggestions")
REPORTS = ("report/shift", "report/changes", "report/part?serial=WH-7", "part?serial=WH-7", "export")
ALL_ELSE = """
mqtt = {{ host = "127.0.0.1", port = {broker}, tls = false }}
web.accounts_file = "accounts.json"
plcs.line = {{ kind = "modbus", host = "127.0.0.1", port = {plc}, address = 0 }}
"""
BOLT_STATION = f"""
plc = "line"
plans.wheel.bolts = [{{ program = 1, count = 2 }}]
checks = [
  {{ kind = "joint-drift", source = "{plant.TOOL}" }},
"""
BORE_STATION = f"""
[stations.bore]
checks = [
  {{ kind = "spc", source = "{plant.GAUGE}", mean = {plant.MEAN_MM}, sigma = {plant.SIGMA_MM} }},
"""


def gauge():
    """A gauge's last byte to the lamp's byte, by the shared folder's script, beside its plain rivals."""
    script = SHARED / "bench/latency.py"
    if not script.exists():
        print("gauge: left out, as the shared folder has no bench/")
        return
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    medians_us = dict(re.findall(r"^(\S+) +p50 +(\d+) us", done.stdout, re.MULTILINE))
    assert "lineside" in medians_us, done.stderr
    print(done.stdout, end="")
    print(f"gauge to lamp: {int(medians_us['lineside']) / int(medians_us['echo']):.2f} times the echo (goal: 2)")


async def idle():
    plc = PlcSimulator(generated(), count=0, say=modbus.unheard)
    async with modbus.running(plc) as start:
        await modbus.report_idle("the interlock and a counter", await start(modbus.interlock_and_counter(plc)))


def with_everything(ports):
    """The demo's configuration, with the kinds of check and the services that it lacks."""
    config = plant.configuration(ports)
    for old, new in (
        ("\nlatch = false\nchecks = [\n", BOLT_STATION),
        ("\n[stations.bore]\nchecks = [\n", BORE_STATION),
    ):
        assert config.count(old) == 1, "the demo's configuration has changed"
        config = config.replace(old, new)
    return ALL_ELSE.format(**ports) + config


def signed_in(daemon):
    """Gives a function that fetches one of the page's addresses."""
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser, api = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies), f"{address(daemon)}api"
    as_json = {"Content-Type": "application/json"}
    browser.open(urllib.request.Request(f"{api}/sign-in", json.dumps(ENGINEER).encode(), as_json)).read()
    return lambda path: browser.open(f"{api}/{path}").read()


def use_everything(rig, broker_port):
    sims = {plant.TOOL: rig.sim("controller", "--port", 0, "--count", 0)}
    sims["plc"] = rig.sim("plc", "--interlock", "--count", 0)
    sims |= {name: rig.sim(*plant.simulators()[name]) for name in plant.MACHINES}
    config = with_everything({name: sim.port for name, sim in sims.items()} | {"broker": broker_port})
    (rig.folder / "line.toml").write_text(config)
    lineside("accounts", "add", rig.folder / "line.toml", ENGINEER["name"], "--role=engineer", input=ENGINEER["pin"])
    bore, _, daemon = gauge_line(rig, config)
    until(lambda: all(device.up for device in daemon.status().devices.values()))
    fetch, faults = signed_in(daemon), plant.tightenings()
    rows = {name: machine.rows() for name, machine in plant.MACHINES.items()}
    for number in range(ROUNDS):
        if number % 2 == 0:
            for name in ("plc", plant.TOOL):
                sims[name].tell(f"part WH-{number // 2}")
        sims[plant.TOOL].tell(f"tighten {next(faults)}".removesuffix(" good"))
        bore.tell("play 10")
        for name in plant.MACHINES:
            sims[name].tell(f"send {' '.join(map(str, next(rows[name]).values()))}")
        fetch("now")
        for name in daemon.status().stations:
            fetch(f"live?station={name}")
            fetch(f"standing?station={name}")
    for view in (*VIEWS, *REPORTS):
        fetch(view)
    assert daemon.status().devices["mqtt"].up
    return daemon


def memory():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        subprocess.Popen(["/usr/sbin/mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL) as broker,
        tempfile.TemporaryDirectory() as folder,
        Rig(Path(folder)) as rig,
    ):
        try:
            pid = use_everything(rig, port).process.pid
            time.sleep(GIVE_BACK_S + 1)  # until it has given back what it has freed
            print(f"memory with everything on: {memory_mb(pid):.1f} MB (goal: under 100)")
            print(f"  {memory_mb(pid, 'RssAnon'):.1f} MB are its own, and the rest is the libraries' mapped code")
            print(f"  {memory_mb(pid, 'VmHWM'):.1f} MB at most, which is while a PIN is hashed")
        finally:
            broker.terminate()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("other_lineside", nargs="?")
    parser.add_argument("--only", choices=["gauge", "curve", "idle", "memory"])
    arguments = parser.parse_args()
    parts = {
        "gauge": gauge,
        "curve": lambda: curve_latency.main(arguments.other_lineside),
        "idle": lambda: asyncio.run(idle()),
        "memory": memory,
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            part()


if __name__ == "__main__":
    main()
