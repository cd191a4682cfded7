"""`lineside demo --station`, apart from what tests/tutorial does with it."""

import signal
import socket
import subprocess

import pytest

from lineside.cli.demo.station import folder as station_folder
from lineside.core.errors import UserError
from tests.support.demos import COMMAND, Demo, station_on_free_ports
from tests.support.needs import ROOT
from tests.support.rig import json_lines, lineside, until


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my station"


@pytest.fixture
def ports(folder):
    return station_on_free_ports(folder)


@pytest.fixture
def start(tmp_path, folder, ports):
    started = []

    def start():
        started.append(Demo(tmp_path, [COMMAND, "demo", "--station", folder], stdin=subprocess.PIPE))
        return started[-1]

    yield start
    for demo in started:
        demo.kill_all()


def test_it_stops_in_the_middle_of_its_work_and_goes_on_later(start, folder):
    demo = start()
    demo.type_in("build 2", "nok-bolt", "aside", "build 1000")
    demo.prints(r"HUB-0005 .* leaves")
    assert "is running already" in lineside("demo", "--station", folder, status=2).stderr
    demo.process.terminate()
    assert demo.ends_cleanly() == 0
    before = json_lines("replay", folder / "data", "--json")

    demo = start()
    demo.type_in("")
    demo.prints(r"red and flashing yellow +HUB-\d+ +OK OK OK OK .* leaves")  # the alarm has outlasted the stop
    demo.process.send_signal(signal.SIGINT)
    assert demo.ends_cleanly() == 0
    added = json_lines("replay", folder / "data", "--json")[len(before) :]
    (new_part,) = {verdict["part"] for verdict in added[-5:]}
    assert new_part > max(verdict["part"] for verdict in before)


def test_every_order_does_what_it_says(start, folder):
    demo = start()
    for order, answer in [
        ("rework", "no part is at the station"),
        ("build many", "give a number of parts"),
        ("build " + "9" * 5000, "give a number of parts"),
        ("bad-bolt rust", "the faults are cross-thread"),
        ("unplug", "usage: unplug DEVICE"),
        ("unplug 'kettle", "No closing quotation"),
        ("Nok-Bolt", r"HUB-0001 +OK OK NOK -- +-- +NOK +is held\n.*controller rejected"),
        ("build", "HUB-0001 is still at the station"),
        ("rework", r"HUB-0001 +OK OK OK OK .* OK +leaves"),
        ("unplug nutrunner", ""),
        ("build", r"HUB-0002 +-- -- -- -- +1\d\.\d+ .* is held"),
        ("plug", ""),
        ("aside", "HUB-0002 .* is put aside"),
        ("unplug plc", ""),
        ("build", "lets no part in"),
        ("plug", ""),
        ("unplug tower", "● dark"),
        ("plug", "● red"),
        ("bad-bore", r"HUB-0003 .* 12.0800 +NOK +is held"),
    ]:
        demo.type_in(order)
        demo.prints(answer)
    lineside("scrap", folder / "station.toml", "--by", "A. Name", "--reason", "too large")
    demo.prints("HUB-0003 .* goes in the scrap bin")
    demo.type_in("run")
    demo.prints("HUB-0004 .* leaves")
    demo.process.kill()
    until(lambda: not demo.processes(), context=demo.processes)
    assert "Traceback" not in demo.output.read_text()


@pytest.mark.parametrize("usual_port", [4545, 8080])
def test_a_port_in_use_is_named(start, ports, usual_port):
    with socket.create_server(("127.0.0.1", ports[usual_port])):
        demo = start()
        assert demo.ends_cleanly() == 2
    assert str(ports[usual_port]) in demo.output.read_text()


def test_a_new_folder_gets_the_example_and_an_old_one_keeps_its_own(folder):
    path = station_folder.prepare(folder).path
    assert path.read_text() == (ROOT / "examples/station.toml").read_text()
    path.write_text(path.read_text().replace("high = 48", "high = 47"))
    station_folder.prepare(folder)
    assert "high = 47" in path.read_text()


def test_the_folder_may_be_reached_through_a_link(tmp_path, folder):
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder)
    assert "op10" in station_folder.prepare(tmp_path / "link").stations


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('host = "127.0.0.1"', 'host = "localhost"', 'the simulated nutrunner needs host = "127.0.0.1"'),
        ('"ports/bore"', '"elsewhere"', 'the simulated bore needs port = "ports/bore"'),
        ("[web]", '[lights.other]\nkind = "usb-tower"\nport = "other"\n[web]', "plays just these devices"),
        ('plc = "plc"', "", "all its devices in one station"),
    ],
)
def test_a_file_that_has_been_changed_for_real_devices_is_not_run(folder, old, new, message):
    path = station_folder.prepare(folder).path
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        station_folder.prepare(folder)
