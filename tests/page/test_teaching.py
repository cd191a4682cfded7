"""Teaching from the page, as a quality engineer does it."""

import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lineside.config.accounts import Account, Accounts, hash_pin
from lineside.config.taught_file import read_taught
from tests.page.screen import SIZES
from tests.support.pages import WEB, address, fetch, view
from tests.support.rig import until
from tests.teaching.plant import Plant

TRAINING_MS = 180_000  # at idle priority, on a machine that is busy with other tests
PINS = {"Ann": "290417", "Eve": "730958"}


def served(rig, more="", web=""):
    plant = Plant(rig, more, top=WEB + web)
    plant.address = address(plant.daemon)
    return plant


def look_at_every_size(screen, name):
    """Nothing may stick out. With SCREENSHOTS set to a folder, a person can look too."""
    for size, (width, height) in [*SIZES.items(), (screen.size, SIZES[screen.size])]:
        screen.page.set_viewport_size({"width": width, "height": height})
        screen.page.wait_for_function("width => document.documentElement.scrollWidth <= width", arg=width)
        if folder := os.environ.get("SCREENSHOTS"):
            screen.page.screenshot(path=Path(folder, f"{name}-{size}.png"), full_page=True)


def test_on_the_first_day_a_program_is_taught_tried_activated_and_rolled_back(rig, small_screen):
    plant, screen = served(rig), small_screen
    (learned, _), *_ = plant.tighten(12)
    page = screen.open(plant, "live", name="<em>Anna</em>")
    page.get_by_role("link", name="Teach", exact=True).click()
    card = page.get_by_role("region", name="OP10 · Tool · program 7")
    expect(card).to_contain_text("It needs 8 more good curves")
    [(crossed, _)] = plant.tighten(1, "cross-thread")
    plant.tighten(28)
    card.get_by_role("link", name="Teach", exact=True).click()

    page.get_by_role("button", name="Next odd curve").click()
    expect(page.locator(".picked")).to_contain_text(f"Record {crossed.seq} ")
    for needed_together in (page.locator(".plot"), page.get_by_role("button", name="Strike out")):
        expect(needed_together).to_be_in_viewport(ratio=1)
    look_at_every_size(screen, "curves")
    plant.tighten(1)  # which she has not seen, and so is not taught
    screen.press("Strike out")
    expect(page.locator(".tally")).to_contain_text("Left out: 1 struck out.")
    screen.press("Train on 40 good curves")
    screen.confirm("Train", "Training has begun")
    expect(card).to_contain_text("Fit to use.", timeout=TRAINING_MS)
    look_at_every_size(screen, "trained")
    assert plant.said_of_a_bolt() == ("unjudged", [(False, "unjudged")])

    card.get_by_role("link", name="Report").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("chosen by <em>Anna</em>")
    page.get_by_role("link", name="Back to the program").click()
    screen.press("Try in shadow")
    screen.confirm("Try in shadow", "runs in shadow")
    plant.tighten(2)
    [(red, _)] = plant.tighten(1, "cross-thread")
    expect(card).to_contain_text("Of 3 bolts in shadow it passed 2, and would have made 1 red.")
    expect(card.get_by_role("link", name=f"Record {red.seq}", exact=True)).to_be_visible()
    look_at_every_size(screen, "shadow")
    screen.press("Activate")
    screen.confirm("Activate", "Model 1 judges program 7")
    assert plant.said_of_a_bolt() == ("ok", [(False, "ok")])
    plant.teach("strike", learned.seq)
    expect(card).to_contain_text("Model 1 is not fit to use.")
    screen.press("Roll back")
    screen.confirm("Roll back", "only recorded")
    assert plant.said_of_a_bolt() == ("unjudged", [(False, "unjudged")])

    # The daemon has trained a model, and has loaded none of the training package's libraries.
    assert not re.search("/(sklearn|scipy|onnx)/", Path(f"/proc/{plant.daemon.process.pid}/maps").read_text())
    assert plant.replays_as_it_ran()


def test_a_changed_process_offers_to_teach_again_and_only_an_engineer_can_call_its_bolts_good(rig, small_screen):
    roles = {"Ann": "operator", "Eve": "engineer"}
    accounts = tuple(Account(name=name, role=role, pin=hash_pin(PINS[name])) for name, role in roles.items())
    (rig.folder / "accounts.json").write_bytes(Accounts(accounts=accounts).encode())
    plant = served(rig, ', model = "shipped:tightening.onnx"', 'web.accounts_file = "accounts.json"\n')
    plant.tighten(5)
    oily = plant.tighten(22, "oil")
    screen, page = small_screen, small_screen.open(plant, "teach")
    expect(page.locator("main")).to_contain_text("The process has changed. 22 bolts")
    look_at_every_size(screen, "changed")
    screen.go("live")
    page.get_by_role("link", name="Teach again").first.click()
    expect(page.locator(".tally")).to_contain_text("Left out: 22 with an alarm that nobody has reviewed.")
    expect(page.get_by_role("button", name="Train on")).to_have_count(0)
    look_at_every_size(screen, "alarms")

    records = [oily[0][0].seq, oily[-1][0].seq]
    step = {"step": "accept", "by": "Eve", "source": "tool", "program": "7", "records": records, "reason": "why not"}
    assert fetch(plant.daemon, "/api/teach", step)[0] == 401
    as_ann = page.context.request
    assert as_ann.post(f"{plant.address}api/sign-in", data={"name": "Ann", "pin": PINS["Ann"]}).ok
    for name in ("accept", "strike", "train", "try", "activate", "discard", "rollback"):
        assert as_ann.post(f"{plant.address}api/teach", data=step | {"step": name, "model": 1}).status == 403
    expect(page.get_by_role("button", name="red curves good")).to_be_hidden()
    page.context.clear_cookies()

    page.get_by_role("button", name="Call 22 red curves good").click()
    screen.press("Eve", screen.dialog)
    page.get_by_label("PIN").fill(PINS["Eve"])
    screen.press("Sign in", screen.dialog)
    page.get_by_label("Why are they good?").fill("oiled since today")
    look_at_every_size(screen, "accept")
    screen.confirm("They are good", "22 curves")
    expect(page.get_by_role("button", name="Train on 22 good curves")).to_be_visible()
    assert {(entry.event.by, entry.event.reason) for entry, _ in plant.daemon.rows("label")} == {
        ("Eve", "oiled since today")
    }


@pytest.mark.parametrize("ending", ["restart", "crash of training"])
def test_a_training_that_ends_early_is_explained_and_the_line_is_judged_meanwhile(rig, ending):
    plant = served(rig, ', model = "shipped:tightening.onnx"')
    bolts = plant.tighten(22)
    step = {"step": "train", "by": "A", "source": "tool", "program": "007", "records": [1, bolts[-1][0].seq]}
    for wrong in ({"by": " "}, {"records": None}, {"program": "8"}, {"step": "activate"}, {"step": "rollback"}):
        assert fetch(plant.daemon, "/api/teach", step | wrong)[0] == 400
    assert fetch(plant.daemon, "/api/teach", step)[0] == 200
    tasks = Path(f"/proc/{plant.daemon.process.pid}/task")
    worker = int(until(lambda: "".join(path.read_text() for path in tasks.glob("*/children"))))
    until(lambda: Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n")  # so it has been started in full
    os.kill(worker, signal.SIGSTOP)
    try:
        assert plant.said_of_a_bolt() == ("ok", [(False, "ok")])
        assert fetch(plant.daemon, "/api/teach", step) == (
            400,
            "another training is running on this box; wait until it has ended",
        )
        if ending == "restart":
            assert plant.daemon.stop() == 0
            plant.daemon.start().device("tool")
    finally:
        os.kill(worker, signal.SIGKILL)
    said = "did not end" if ending == "restart" else "gave no model. Training was killed"
    until(lambda: said in str(view(plant.daemon, "teaching")))
    assert not read_taught(plant.daemon.data).in_force()
    assert plant.said_of_a_bolt() == ("ok", [(False, "ok")])
