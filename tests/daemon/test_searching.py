"""The process in which the page's long views are made."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lineside.daemon.web.searching import SearchProcess
from tests.support.lines import gauge_config, gauge_line
from tests.support.pages import WEB, fetch, view
from tests.support.processes import children
from tests.support.rig import until


def has_ended(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_search_that_hangs_or_dies_holds_up_nothing_and_the_next_one_works(rig):
    gauge, tower, daemon = gauge_line(rig, WEB + gauge_config())
    assert view(daemon, "records")["total"] == 0
    [searcher] = children(daemon.process.pid)
    os.kill(searcher, signal.SIGSTOP)
    with ThreadPoolExecutor() as browser:
        waiting = browser.submit(fetch, daemon, "/api/records")
        gauge.tell("send 12.3")
        tower.shows("red")
        assert view(daemon, "standing?station=op10")["total"] == 1 and view(daemon, "live")["panels"]["charts"]
        assert not waiting.done()
        os.kill(searcher, signal.SIGKILL)
        assert waiting.result() == (400, "the search was broken off; try again")
    until(lambda: view(daemon, "alarms?state=standing")["total"] == 1)

    [searcher] = children(daemon.process.pid)
    daemon.stop(signal.SIGKILL)
    until(lambda: has_ended(searcher))


def test_it_has_the_configuration_in_force_and_not_the_file(rig):
    _, _, daemon = gauge_line(rig, WEB + gauge_config())
    daemon.config.write_text(WEB + gauge_config('title = "Grinder"'))
    assert view(daemon, "parts?station=op10")["words"] == "OP10"
    daemon.command("reload")
    assert view(daemon, "parts?station=op10")["words"] == "Grinder"


def test_it_ends_when_it_has_been_idle():
    async def leave_idle():
        searches, before = SearchProcess(box=None, idle_s=0.01), children(os.getpid())
        await searches.prepare()
        [searcher] = set(children(os.getpid())) - set(before)
        watching = asyncio.create_task(searches.end_whenever_idle())
        await asyncio.to_thread(until, lambda: has_ended(searcher))
        watching.cancel()

    asyncio.run(leave_idle())
