"""The operator's view, at each size."""

import re
import signal

from playwright.sync_api import expect

from lineside.core.events import Ack, Bypass, ChallengeStarted
from lineside.core.records import Outcome
from tests.page.line import BYPASS, VERDICT
from tests.support.rig import until

MARKUP = "<img/src=x>&#1"  # as a serial number
NAME = "<em>Ann</em>"


def tiles_are(station, states):
    expect(station.locator(".position span")).to_have_text(states)


def test_a_part_is_shown_by_its_positions_through_a_bad_bolt_and_its_rework(line, screen):
    page, hub = screen.open(line, "live?station=op10"), screen.station("op10")
    serial, start = MARKUP + line.new_serial(), line.daemon.status().seq
    line.bring(serial)
    line.tighten()
    tiles_are(hub, ["done", "to do", "to do", "to do", "to do"])
    expect(hub.locator(".next-step")).to_have_text("Tighten position 2.")

    line.tighten("cross-thread")
    line.tighten()
    tiles_are(hub, ["done", "bad", "done", "to do", "to do"])
    [alarm] = line.told("alarm", start)
    for shown, words in {
        ".lamp strong": "NOK",
        ".next-step": "Loosen back to position 2, the latest bolt first, and tighten those again.",
        ".part-foot .said": "The PLC has NOK",
        ".reason": re.compile(f"Why the part is held.*position 2.*{re.escape(alarm.finding.reason)}"),
    }.items():
        expect(hub.locator(shown)).to_have_text(words)
        expect(hub.locator(shown)).to_be_in_viewport(ratio=1)
    # Under the bad bolt's reason is its own curve, and not that of the good one after it.
    expect(hub.locator(".curve")).to_contain_text(f"Record {alarm.seq}{serial}")
    expect(hub.get_by_role("img", name="Torque (Nm) over Angle (deg)")).to_be_visible()
    assert not re.search(r"peak_torque|limits:|tightening:", hub.inner_text())

    screen.press("Acknowledge")
    screen.press("Acknowledge", screen.dialog)
    expect(screen.dialog.get_by_role("alert")).to_have_text("Give your name.")
    page.get_by_label("Your name").fill(NAME)
    screen.confirm("Acknowledge", "Wheel hub: 1 acknowledged")
    expect(hub.locator(".lamp strong")).to_have_text("Part held")
    expect(page.locator("#who")).to_have_text(NAME)
    assert [(ack.by, ack.alarms) for ack in line.told("ack", start)] == [(NAME, [alarm.number])]

    for work in (line.loosen, line.loosen, line.tighten, line.tighten, line.tighten):
        work()
    line.measure("bore", 12.0)
    tiles_are(hub, ["done"] * 5)
    expect(hub.locator(".position").nth(1)).to_contain_text("2 attempts")
    expect(hub.locator(".next-step")).to_have_text("Send the part on.")
    expect(hub.locator(".lamp strong")).to_have_text("Good")

    hub.locator(".part .row-title a").click()
    screen.heading_is(serial)
    expect(screen.rows.locator(".badge")).to_have_text(["OK", "NOK", "OK", *["Loosening"] * 2, *["OK"] * 4])
    expect(screen.rows.last).to_contain_text("12 mm (limits 11.95 to 12.05)")
    told = page.locator(".happenings")
    expect(told).to_contain_text(re.compile(f"told NOK.*{NAME} acknowledged.*Work goes on.*OK · reworked · .* told OK"))
    expect(told).not_to_contain_text("Not judged")
    expect(page.locator(".visit")).to_contain_text("Before rework: Nutrunner · position 2")


def test_an_acknowledgement_covers_what_was_shown_and_a_decision_one_part(line, screen):
    page, hub = screen.open(line, name="Ann"), screen.station("op10")
    serial, start = line.new_serial(), line.daemon.status().seq
    line.bring(serial)
    line.tighten("cross-thread")
    line.tighten(controller=Outcome.NOK)
    screen.press("Acknowledge 2", hub)
    expect(screen.dialog.locator(".reason")).to_have_text([re.compile("controller rejected"), re.compile("Cross")])
    line.tighten("missing-washer")
    screen.confirm("Acknowledge 2", "2 acknowledged")
    first, second, third = line.told("alarm", start)
    assert line.told("alarms-seen", start)[0].alarms == [first.number, second.number]
    assert line.station("op10").latched == [third]
    expect(page.locator("#to-acknowledge")).to_have_text("1")

    screen.press("Scrap", hub)
    screen.press("Confirm", screen.dialog)
    expect(screen.dialog.get_by_role("alert")).to_have_text("Give a reason.")
    page.get_by_label("Reason").fill("stripped thread")
    screen.confirm(notice=f"{serial} is scrapped")
    expect(hub.locator(".next-step")).to_have_text("Put the part in the scrap bin.")
    screen.press("Take the decision back", hub)
    screen.press("stripped thread", screen.dialog)
    screen.confirm()
    screen.press("Release", hub)
    page.get_by_label("Reason").fill("concession 12")
    screen.confirm(notice=f"{serial} is released")
    until(lambda: line.register(VERDICT) == 1)
    decided = [(one.fate, one.part, one.by) for one in line.told("decision", start)]
    assert decided == [(fate, serial, "Ann") for fate in ("scrapped", "undecided", "released")]


def test_a_bypass_and_every_station_stay_in_view_and_confirm_stays_above_a_keyboard(line, screen):
    page, hub, start = screen.open(line, name="Ben"), screen.station("op10"), line.daemon.status().seq
    line.build(line.new_serial())
    screen.press("Bypass", hub)
    page.get_by_label("Reason").fill("new sensor")
    page.get_by_label("Minutes").fill("1440")
    screen.raise_keyboard()
    expect(page.get_by_label("Minutes")).to_be_in_viewport(ratio=1)
    screen.confirm(notice="bypassed for 1440 min")
    page.set_viewport_size({"width": screen.width, "height": screen.height})
    until(lambda: line.register(BYPASS) == 1)
    ends = line.clock(line.station("op10").bypass.until_s, "%H:%M")
    banner = f"Wheel hub: Bypassed until tomorrow {ends}. The PLC is told to let every part leave"
    expect(screen.tile("Wheel hub")).to_have_text("Bypassed Wheel hubGood")
    expect(screen.tile("Wheel hub")).not_to_have_css("background-color", "rgb(21, 128, 61)")

    line.build(line.new_serial(), "cross-thread")
    line.measure("shaft", 125.0)
    expect(hub).to_contain_text("The PLC has NOK, but the bypass lets the part leave")
    for view in ("live", "records"):
        screen.go(view)
        expect(page.locator(".station, .list-item").nth(1)).to_be_attached()
        page.evaluate("scrollTo(0, 1e6)")
        expect(screen.tile("Wheel hub")).to_contain_text("NOK")
        expect(screen.tile("Grinder")).to_contain_text("Good")
        for shown in (screen.tile("Wheel hub"), screen.tile("Grinder"), page.get_by_text(banner)):
            expect(shown).to_be_in_viewport(ratio=1)

    screen.tile("Wheel hub").click()
    expect(hub.get_by_role("button", name="End bypass")).to_be_in_viewport(ratio=1)
    screen.press("End bypass", hub)
    screen.confirm(notice="the bypass has ended")
    until(lambda: line.register(BYPASS) == 0)
    expect(page.locator(".banner")).to_have_count(0)
    assert [(one.by, one.reason, one.duration_s) for one in line.told("bypass", start)] == [
        ("Ben", "new sensor", 86400)
    ]


def test_confirm_stays_in_view_below_six_recent_names(line, screen):
    names = [f"{name} van der Heijden" for name in ("Anna", "Bernd", "Carla", "Dieter", "Emma", "Frank")]
    for name in names:
        line.tell("op10", Bypass(by=name, reason=f"a long reason, as {name} gave it", duration_s=60))
    line.settle()
    for name in names:
        line.measure("shaft", 125.0104)
        line.tell("op20", Ack(by=name))
    screen.open(line, "live?station=op10")
    screen.press("Bypass")
    expect(screen.dialog.get_by_role("button", name="Confirm")).to_be_in_viewport(ratio=1)
    for words in (f"a long reason, as {names[-1]} gave it", "15", names[0]):
        screen.press(words, screen.dialog)
    screen.confirm(notice="bypassed for 15 min")
    assert line.station("op10").bypass.by == names[0]


def test_confirm_stays_above_a_keyboard_that_only_covers_the_window(line, small_screen):
    page = small_screen.open(line, "live?station=op10")
    small_screen.press("Bypass")
    page.get_by_label("Your name").focus()
    # As on an iPhone: the window keeps its size, and only the visual viewport tells of the keyboard.
    page.evaluate("""() => {
        Object.defineProperty(visualViewport, "height", { value: 220 });
        visualViewport.dispatchEvent(new Event("resize"));
    }""")
    for needed in (page.get_by_label("Your name"), page.get_by_role("button", name="Confirm")):
        box = needed.bounding_box()
        assert box["y"] >= 0 and box["y"] + box["height"] <= 220
        assert needed.evaluate("""element => {
            const { left, top, width, height } = element.getBoundingClientRect();
            return document.elementFromPoint(left + width / 2, top + height / 2) === element;
        }""")


def test_an_unplugged_device_says_what_to_check_with_the_detail_below(line, screen):
    screen.open(line, "live?station=op10")
    line.bore.unplug()
    line.unplug_tool()
    hub = screen.station("op10")
    try:
        expect(hub.locator(".lamp strong")).to_have_text("Not judging")
        bore, tool = (hub.locator(".reason", has_text=f"{title} is down") for title in ("Bore", "Nutrunner"))
        advice = "Check that its cable and its USB adapter are plugged in."
        expect(bore.locator("p")).to_have_text(["Bore is down", advice, re.compile("No such file or directory")])
        expect(tool.locator("p")).to_contain_text(["is down", "Check that it is switched on", "Connection refused"])
        expect(bore).to_be_in_viewport(ratio=1)
    finally:
        line.bore.plug()
        line.wait_for(line.tool.plug())
        line.until_all_are_up()
    expect(hub.locator(".device.down")).to_have_count(0)


def test_a_challenge_is_started_run_and_listed(line, screen):
    page, hub, master = screen.open(line, name="Ann"), screen.station("op10"), f"red rabbit {screen.size}"
    screen.press("Challenge", hub)
    page.get_by_label("known part's name").fill(master)
    screen.confirm("Start", "the next part is a challenge part, and should be NOK")
    expect(hub.get_by_text(f"Run {master} now. It should be rejected")).to_be_in_viewport(ratio=1)
    line.build(serial := line.new_serial(), "cross-thread")
    expect(hub.locator(".next-step")).to_have_text("Take the challenge part off the line.")
    expect(hub).to_contain_text(f"Challenge last passed {line.clock(line.station('op10').challenge.passed_s, '%H:%M')}")
    expect(hub.get_by_text("Challenge passedThe station gave the expected result.")).to_be_in_viewport(ratio=1)
    expect(hub.get_by_role("button", name="Release")).to_have_count(0)

    screen.go("activity?kind=challenge")
    result = page.locator("tbody tr").first
    expect(result).to_contain_text(f"AnnChallenge passed · {master} · expected NOK, and got NOK{serial}")


def test_a_failed_challenge_says_so_also_after_its_part_has_left(line, small_screen):
    small_screen.open(line, "live?station=op10")
    hub = small_screen.station("op10")
    line.tell("op10", ChallengeStarted(by="Ann", expected="nok"))
    line.build(master := line.new_serial())
    expect(hub.locator(".hindrances")).to_have_text("Challenge failedThe station did not give the expected result.")
    line.build(line.new_serial())
    expect(hub.locator(".hindrances")).to_be_empty()
    expect(hub.locator(".reason")).to_contain_text(f"Challenge part · {master}")
    expect(hub.locator(".station-foot")).to_contain_text("The latest challenge failed")


def test_an_acknowledged_drift_says_so_on_its_card(line, small_screen):
    small_screen.open(line, "live?station=op20", name="Ann")
    grinder = small_screen.station("op20")
    line.measure("shaft", *line.rng.normal(125, 0.001, 30), *line.rng.normal(125.003, 0.0005, 12))
    expect(grinder.locator(".lamp strong")).to_have_text("Warning")
    expect(grinder.locator("figcaption")).to_contain_text("Drawing 124.99 to 125.01 mm")
    small_screen.press("Acknowledge")
    small_screen.confirm("Acknowledge", "1 acknowledged; the lamp is yellow, since the drift goes on")
    expect(grinder).to_contain_text("Acknowledged by Ann")
    expect(grinder.get_by_role("button", name="Acknowledge")).to_have_count(0)


def test_green_goes_when_the_daemon_is_silent_and_when_the_script_is(line, small_screen):
    page, green = small_screen.open(line), "[data-state=ok], .green.lit, .position[data-tone=ok]"
    line.build(line.new_serial())
    expect(small_screen.tile("Wheel hub")).to_contain_text("Good")
    line.daemon.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_text("No contact with the box")).to_be_visible()
        assert page.locator(green).count() == 0
    finally:
        line.daemon.process.send_signal(signal.SIGCONT)
    expect(small_screen.tile("Wheel hub")).to_contain_text("Good")
    expect(page.locator("#stopped")).to_have_css("opacity", "0")
    page.evaluate("() => { window.fetch = () => new Promise(() => {}) }")  # the script now waits for ever
    expect(page.locator("#stopped")).to_have_css("opacity", "1")
