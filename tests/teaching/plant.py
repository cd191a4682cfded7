"""The real daemon with one simulated controller, for the tests of teaching."""

import json

from tests.support.rig import json_lines

# Training gives way to everything in its session, which must therefore not hold the other tests.
OWN_SHARE = {"start_new_session": True}
CONFIG = """
sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {port} }}
stations.op10.checks = [{{ kind = "tightening", source = "tool"{more} }}]
"""


class Plant:
    def __init__(self, rig, more="", top=""):
        self.controller = rig.sim("controller", "--port", 0, "--count", 0, "--program", 7, "--seed", 11)
        self.daemon = rig.daemon(top + CONFIG.format(port=self.controller.port, more=more), **OWN_SHARE)
        self.daemon.device("tool")

    def tighten(self, count=1, fault="good"):
        """Gives the new bolts' (entry, verdict) pairs."""
        before = len(self.daemon.judged())
        for _ in range(count):
            self.controller.tell(f"tighten {fault}")
        self.daemon.judged(before + count)
        return self.daemon.rows("curve")[before:]

    def said_of_a_bolt(self, fault="good"):
        [(_, verdict)] = self.tighten(1, fault)
        return verdict.outcome, [(finding.shadow, finding.outcome) for finding in verdict.findings]

    def teach(self, *args, status=0):
        done = self.daemon.command("teach", *args, status=status, cwd=self.daemon.config.parent, **OWN_SHARE)
        return done.stderr if status else done.stdout

    def replays_as_it_ran(self):
        live = [verdict.public() for _, verdict in self.daemon.judged()]
        return json_lines("replay", self.daemon.data, "--json") == json.loads(json.dumps(live))
