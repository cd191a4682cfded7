"""Thread wear from a controller turns the light yellow, across a restart, and replay says the same."""

import numpy as np

from lineside.synthetic.bolts import bolt
from tests.support.curves import write_curves
from tests.support.rig import json_lines, lineside

CONFIG = """
sources.nutrunner = {{ kind = "open-protocol", host = "127.0.0.1", port = {port} }}
lights.tower = {{ kind = "usb-tower", port = "{tower}" }}
stations.op10.light = "tower"
stations.op10.checks = [{{ kind = "joint-drift", source = "nutrunner" }}]
"""


def test_wear_lights_yellow_from_a_baseline_that_survived_a_restart(rig, tmp_path):
    rng = np.random.default_rng(0)
    file = write_curves(tmp_path / "line.csv", [bolt(rng, wear=wear) for wear in [0] * 55 + [0.6] * 15])
    controller, tower = rig.sim("controller", file, "--port", 0, "--count", 0), rig.sim("usb-tower")
    config = CONFIG.format(port=controller.port, tower=tower.address)

    def tighten(daemon, count, in_all):
        daemon.device("nutrunner")
        for _ in range(count):
            controller.tell("tighten")
        return [verdict for _, verdict in daemon.judged(in_all)]

    daemon = rig.daemon(config)
    tighten(daemon, 55, 55)
    tower.shows("green")
    assert daemon.stop() == 0
    daemon = rig.daemon(config)
    live = tighten(daemon, 15, 70)
    tower.shows("yellow")
    status = lineside("status", tmp_path / "line.toml").stdout
    assert "prevailing torque has fallen" in status and "{" not in status and "True" not in status
    assert daemon.stop() == 0

    replayed = json_lines("replay", daemon.data, "--json")
    assert [line["findings"][0]["reason"] for line in replayed] == [verdict.findings[0].reason for verdict in live]
