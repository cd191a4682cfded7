"""Takes the tutorial's pictures while following it: `python -m tests.tutorial.pictures`. It needs Chromium."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

from tests.page.conftest import QUIET
from tests.support import needs
from tests.support.rig import PATIENCE_S
from tests.tutorial.reader import TUTORIAL, Reader

WIDTH, HEIGHT = 1000, 800  # of the window, whose size decides the layout
_DRAWING_MS = 1500  # for the plots, which are fetched after the text


class Picture(NamedTuple):
    view: str  # of the page
    words: str  # that it must show
    height: int  # that is kept, from the top


PICTURES = {
    "learning": Picture("live", "HUB-0001", 342),
    "curves": Picture("teach-curves?source=nutrunner&program=1", "Train on 200 good curves", 800),
    "shadow": Picture("teach", "Of 32 bolts in shadow", 546),
    "bad-bolt": Picture("live", "Loosen position 3", 644),
    "drift": Picture("live", "prevailing torque has fallen", 342),
}


def main():
    with tempfile.TemporaryDirectory() as folder, Reader(Path(folder)) as reader, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=QUIET)

        def take(name):
            picture = PICTURES[name]
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            page.goto(f"{reader.page}#{picture.view}")
            expect(page.locator("body")).to_contain_text(picture.words, timeout=1000 * PATIENCE_S)
            page.wait_for_timeout(_DRAWING_MS)
            kept = {"x": 0, "y": 0, "width": WIDTH, "height": picture.height}
            page.screenshot(path=TUTORIAL.with_suffix("") / f"{name}.png", clip=kept)
            page.close()

        reader.follow(take)


if __name__ == "__main__":
    main()
