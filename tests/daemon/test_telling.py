"""Commands over HTTP: each is done once, wholly or not at all."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lineside.daemon.answers import Answer
from lineside.daemon.receipts import KEPT, Receipts, RequestKey
from lineside.daemon.web.server import REPORTS, SEARCHES, VIEWS
from tests.support.lines import gauge_config, gauge_line
from tests.support.pages import WEB, fetch, view
from tests.support.rig import Rig


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """It has judged three bad readings."""
    with Rig(tmp_path_factory.mktemp("line")) as rig:
        gauge, _, daemon = gauge_line(rig, WEB + gauge_config())
        for _ in range(3):
            gauge.tell("send 12.06")
        daemon.judged(3)
        yield daemon


def test_a_request_with_an_id_is_done_once_also_after_a_kill(daemon):
    # Starting a challenge twice would be refused, so the repeats must be known for what they are.
    request = {"id": "first", "command": {"kind": "challenge", "by": "Ann", "expected": "nok"}}
    assert view(daemon, "told?id=first") is None
    with ThreadPoolExecutor(4) as pool:
        [answer] = set(pool.map(lambda _: fetch(daemon, "/api/tell", request), range(4)))
    assert answer[0] == 200 and json.loads(answer[1])["message"].startswith("op10: the next part is a challenge part")

    daemon.stop(signal.SIGKILL)
    daemon.log.write_text("")
    daemon.start()
    assert fetch(daemon, "/api/tell", request | {"not_after_s": 1}) == answer
    assert view(daemon, "told?id=first") == json.loads(answer[1])
    status, reason = fetch(daemon, "/api/tell", {"id": "first", "command": {"kind": "ack", "by": "Ann"}})
    assert status == 400 and "another command" in reason
    assert len(daemon.rows("challenge")) == 1 and not daemon.rows("ack")


def test_a_command_that_comes_too_late_is_refused(daemon):
    bypass = {"kind": "bypass", "by": "Ben", "reason": "jam", "duration_s": 60}
    status, reason = fetch(daemon, "/api/tell", {"id": "late", "command": bypass, "not_after_s": time.time() - 1})
    assert status == 400 and "too late" in reason
    assert view(daemon, "told?id=late") is None and not daemon.rows("bypass")


def test_a_command_for_several_is_done_for_all_or_for_none(daemon):
    seqs = [entry.seq for entry, _ in daemon.rows("reading")]
    label = {"kind": "label", "by": "Ann", "record_seq": seqs[0], "label": "burr"}
    decision = {"kind": "decision", "by": "Ann", "reason": "burr", "fate": "scrapped"}
    for refused in (
        {"command": label, "each": [*seqs, 10**9]},
        {"command": decision, "each": [*seqs, 10**9]},
        {"command": decision | {"fate": "released"}, "each": seqs},
        {"command": {"kind": "ack", "by": "Ann"}, "each": seqs},
        {"command": label, "each": list(range(1, 502))},
    ):
        assert fetch(daemon, "/api/tell", refused)[0] == 400, refused
    assert not daemon.rows("label", "decision")
    for command in (label, decision):
        assert fetch(daemon, "/api/tell", {"command": command, "each": seqs + seqs})[0] == 200
    assert [entry.event.record_seq for entry, _ in daemon.rows("label")] == seqs
    assert [entry.event.visit for entry, _ in daemon.rows("decision")] == seqs


def test_no_parameter_makes_a_view_fail(daemon):
    """The rig also checks that the daemon has logged no traceback."""
    names = "period since until shift station source program position part outcome label only state before keys after"
    names += " records of channel spread offset text serial visit seq kind day"
    odd = [
        "%00",
        "%ff",
        "-1",
        "0",
        "1,,2",
        "9" * 18,
        "9" * 40,
        "@1e999",
        "9999-12-31",
        "0001-01-01",
        "%F0%9F%98%80'%22",
    ]
    for path in [*VIEWS, *SEARCHES, "live", "standing", *(f"report/{name}" for name in REPORTS)]:
        for value in odd:
            everything = "&".join(f"{name}={value}" for name in names.split())
            assert fetch(daemon, f"/api/{path}?{everything}")[0] in (200, 400), (path, value)
    for name in names.split():
        path = {"day": "shift", "text": "find", "offset": "trends", "seq": "record", "visit": "part"}.get(
            name, "alarms"
        )
        for value in odd:
            assert fetch(daemon, f"/api/{path}?{name}={value}")[0] in (200, 400), (path, name, value)


def test_only_the_newest_receipts_are_kept():
    memo, stored = {}, {}
    receipts = Receipts(memo)
    for number in range(KEPT + 5):
        stored |= receipts.add(RequestKey(f"id {-number}", b""), number, Answer(str(number), ""))
    assert {name: value for name, value in stored.items() if value} == memo and len(memo) == KEPT
    assert receipts.find("id -4") is None and receipts.find("id -5").message == "5"
