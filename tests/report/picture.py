"""Retakes docs/report.png from the SaaS demo: `python -m tests.report.picture REPORT.HTML`."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.report.conftest import QUIET_CHROMIUM
from tests.support.processes import ROOT

WIDTH = 1120


def take_picture(report):
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, offline=True)
        page.goto(report.resolve().as_uri())
        # It ends well above the run's section, which names this machine's folders.
        mrr = page.locator("#mrr").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": mrr["y"] + mrr["height"] + 12}
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
    picture.convert("RGB").quantize(128).save(ROOT / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    take_picture(Path(sys.argv[1]))
