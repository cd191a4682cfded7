"""The engineer's views and the reports, at each size. Their figures are checked against past.py."""

import csv
import re

import numpy as np
from playwright.sync_api import expect

from tests.page.past import IN_BYPASS, PARTS, TODAY

BAD_TODAY = [part for part in TODAY if part.fault]


def serials_are(screen, parts):
    expect(screen.rows.get_by_role("link", name="WH-27A")).to_have_text([part.serial for part in reversed(parts)])


def downloaded(screen, words):
    with screen.page.expect_download() as coming:
        screen.page.locator(".formats button", has=screen.page.get_by_text(words, exact=True)).click()
    return coming.value


def test_one_selection_is_a_list_trends_an_overlay_and_an_export(old_line, screen):
    page = screen.open(old_line, "parts")
    screen.heading_is(f"{len(PARTS)} parts")
    screen.choose("Time", "Today")
    screen.heading_is(f"{len(TODAY)} parts")
    serials_are(screen, TODAY)
    expect(screen.rows.last.locator("time")).to_contain_text(f"{old_line.clock(old_line.local_s(), '%Y-%m-%d')} 00:05")
    screen.choose("Shift", "Night")
    screen.choose("Station", "Wheel hub")
    night = [part for part in TODAY if part.hour < 6]
    serials_are(screen, night)
    screen.choose("Program", "1")
    screen.choose("Position", "3")
    bad = [part for part in night if part.fault]

    screen.tab("Records")
    screen.heading_is(f"{len(night)} records")
    screen.tab("Alarms")
    serials_are(screen, bad)
    expect(screen.rows.get_by_role("img", name="Its curve")).to_have_count(len(bad))
    screen.tab("Trends")
    screen.heading_is(f"{len(night)} values")
    expect(page.locator(".chart h3")).to_have_text(["Nutrunner, peak torqueprogram 1 · position 3"])
    screen.tab("Curves")
    screen.heading_is(f"{len(night)} curves")
    expect(page.locator(".overlay .legend li")).to_have_text([f"{len(night) - len(bad)} OK", f"{len(bad)} NOK"])
    screen.choose("Outcome", "NOK")
    screen.heading_is(f"{len(bad)} curves")

    screen.tab("Export")
    download = downloaded(screen, "CSV")
    assert download.suggested_filename.startswith(
        "lineside-cell-7-today-night-shift-wheel-hub-program-1-position-3-nok"
    )
    with download.path().open(encoding="utf-8-sig") as file:
        assert [(row["part"], row["position"]) for row in csv.DictReader(file)] == [(part.serial, "3") for part in bad]
    expect(page.locator(".exports li")).to_have_text(f"Done{download.suggested_filename}{len(bad)} records match")


def test_trends_keep_positions_apart_and_name_the_capability_s_method(old_line, screen):
    page = screen.open(old_line, "trends")
    expect(page.locator(".chart h3 small")).to_have_text([f"program 1 · position {place}" for place in "1234"])
    page.get_by_role("combobox", name="Channel").select_option(label="Bore")
    screen.heading_is(f"{len(PARTS)} values")
    bores = np.array([part.bore_mm for part in PARTS])
    ppk = min(12.05 - bores.mean(), bores.mean() - 11.95) / 3 / bores.std(ddof=1)
    caption = page.locator(".chart figcaption")
    expect(caption).to_contain_text("Drawing 11.95 to 12.05 mm")
    expect(caption).to_contain_text(f"Ppk {ppk:.2f}")
    expect(caption).to_contain_text(f"Capability of {len(PARTS)} values. Method: normal distribution.")

    area, share_below_top = page.locator(".u-over"), 0.5 + (12 - PARTS[0].bore_mm) / 0.116  # limits and margins
    area.click(position={"x": 1, "y": area.bounding_box()["height"] * share_below_top})
    expect(page.locator(".picked")).to_contain_text(f"{PARTS[0].serial}")
    expect(page.locator(".picked")).to_contain_text(f"{PARTS[0].bore_mm} mm")


def test_a_curve_is_picked_out_of_hundreds_and_several_are_labelled_and_one_unlabelled(old_line, screen):
    page, label = screen.open(old_line, "curves", name="Cleo"), f"<em>{screen.size}</em>"
    screen.heading_is(f"{4 * len(PARTS)} curves")
    screen.press("Rundown")
    area = page.locator(".overlay .u-over")
    # Only a crossed thread rubs so early.
    area.click(position={"x": area.bounding_box()["width"] * 0.3, "y": area.bounding_box()["height"] * 0.5})
    expect(page.locator(".picked")).to_contain_text(re.compile("NOK.*position 3.*Cross-thread"))
    page.get_by_label("Mark", exact=True).check()
    expect(page.locator(".chosen-bar")).to_contain_text("1 marked")

    screen.go("records?outcome=nok&period=today")
    serials_are(screen, BAD_TODAY)
    start = old_line.daemon.status().seq
    page.get_by_label("Tick all shown").check()
    screen.press("Label", page.locator(".chosen-bar"))
    expect(screen.dialog.locator(".legend")).to_have_text(f"{len(BAD_TODAY)} NOK")
    expect(screen.dialog.locator("canvas")).to_be_in_viewport()
    page.get_by_label("name of the fault").fill(label)
    screen.confirm(notice=f"{len(BAD_TODAY)} records are labelled {label}")
    expect(screen.rows.get_by_text(f"Labelled {label} by Cleo")).to_have_count(len(BAD_TODAY))
    screen.press("Label", screen.rows.first)
    screen.confirm("Remove label", "has no label")
    assert [one.label for one in old_line.told("label", start)] == [label] * len(BAD_TODAY) + [""]

    screen.go("parts")
    screen.choose("Label", label)
    serials_are(screen, BAD_TODAY[:-1])


def test_a_serial_number_is_found_by_any_part_of_it_and_its_record_is_printable(old_line, screen):
    page, part = screen.open(old_line, "parts"), BAD_TODAY[0]
    search = page.get_by_label("Serial number")
    search.fill("27a-0047")
    search.press("Enter")
    screen.heading_is(f"{len(PARTS)} serial numbers with “27a-0047”: 1 to 50")
    page.get_by_role("link", name="More").click()
    expect(page.locator(".matches a")).to_have_count(len(PARTS) - 50)
    for text in (part.serial.lower(), part.serial[-6:], part.serial[-4:]):
        before = search.element_handle()
        search.fill(text)
        search.press("Enter")
        before.wait_for_element_state("hidden")
        screen.heading_is(part.serial)
    expect(page.locator(".position span")).to_have_text(["OK", "OK", "NOK", "OK", "OK"])
    expect(page.locator(".happenings")).to_contain_text("Ann acknowledged the alarm: burr")

    page.locator(".position").nth(2).click()
    expect(page.locator(".findings")).to_contain_text(re.compile(r"shape of the curve.*\(an alarm is above 1\).*Model"))
    expect(page.locator(".values tr", has_text="Peak torque")).to_contain_text("42 to 48 Nm")
    screen.check_fits()
    page.go_back()
    page.get_by_role("link", name="Printable record").click()
    sheet = page.frame_locator("iframe").locator("body")
    for words in (part.serial, "11.95 to 12.05", "acknowledged by Ann", "cross-thread"):
        expect(sheet).to_contain_text(words)
    expect(page.get_by_role("button", name="Print")).to_be_visible()


def test_the_shift_report_counts_what_was_sent(old_line, screen):
    page = screen.open(old_line)
    page.get_by_role("link", name="Reports").click()
    sheet = page.frame_locator("iframe")
    expect(sheet.locator("h1")).to_have_text(f"Shift report: early shift, {old_line.clock(old_line.local_s(), '%F')}")
    page.get_by_role("link", name="Earlier").click()
    expect(sheet.locator("h1")).to_contain_text("night shift")
    page.get_by_role("combobox", name="Station").select_option(label="Wheel hub")
    night = [part for part in PARTS if (part.day, part.hour) >= (-1, 22) and (part.day, part.hour) < (0, 6)]
    first_pass = sum(not part.fault for part in night) / len(night)
    expect(sheet.locator(".tiles")).to_have_count(1)
    expect(sheet.locator(".tiles b")).to_contain_text([str(len(night)), f"{100 * first_pass:.1f} %"])
    # The frame is as high as the report, so nothing of it is out of reach.
    height = sheet.locator("html").evaluate("root => root.scrollHeight")
    page.wait_for_function("height => document.querySelector('iframe').offsetHeight >= height", arg=height)

    screen.tab("Checks")
    shape = page.locator("tbody tr", has_text="shape of the curve").locator("td")
    bolts, faults = 4 * len(PARTS), sum(bool(part.fault) for part in PARTS)
    expect(shape).to_contain_text([str(bolts), "0", str(faults), str(faults), f"1 in {bolts / faults:.0f}"])
    screen.check_fits()

    screen.tab("Who did what")
    page.get_by_role("combobox", name="Show").select_option(label="Bypasses")
    page.get_by_role("link", name="Parts meanwhile").click()
    serials_are(screen, IN_BYPASS)


def test_a_change_of_configuration_is_listed_with_who_and_what(line, screen):
    text, high = line.daemon.config.read_text(), f"12.0{screen.width}"
    line.daemon.config.write_text(re.sub(r"high = 12\.0\d*", f"high = {high}", text))
    line.reload("Dora")
    line.daemon.config.write_text(text)
    line.reload("Emil")
    page = screen.open(line, "changes")
    changes = page.frame_locator("iframe").locator("tbody")
    expect(changes).to_contain_text(re.compile(rf"Emil.*high {float(high)} → 12.05.*Dora.*12.05 → {float(high)}", re.S))


def test_two_exports_run_side_by_side_and_a_refusal_is_shown(old_line, small_screen):
    page = small_screen.open(old_line, "export?period=yesterday&source=bore")
    downloads = [downloaded(small_screen, words) for words in ("Q-DAS", "JSON Lines")]
    yesterday = len(PARTS) - len(TODAY)
    assert (
        downloads[0].path().read_text().count("K0001") == len(downloads[1].path().read_text().splitlines()) == yesterday
    )
    expect(page.locator(".exports li")).to_contain_text([f"{yesterday} records match"] * 2)
    page.locator(".formats button", has_text="Every sample").click()
    expect(page.locator(".exports li").first).to_contain_text(re.compile("^Failed.*curves"))
