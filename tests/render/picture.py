"""Take the manual's picture of the HTML report: python -m tests.render.picture"""

from pathlib import Path

import flipgate
from flipgate.render.html import render_html
from tests.render.browser import chromium
from tests.render.made_up import support_bot

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "report.png"
WIDTH = 1080


def main():
    arms = (list(support_bot(arm)) for arm in ("baseline", "candidate"))
    report = flipgate.compare(*arms, config={}, floor=False, history=False, answers=True)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, offline=True)
        page.set_content(render_html(report))
        end = page.locator(".case").nth(3).bounding_box()["y"]
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": end})


if __name__ == "__main__":
    main()
