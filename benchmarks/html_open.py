"""How long the HTML report takes to open in Chromium, and to search, as more cases move.

python benchmarks/html_open.py
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import flipgate
from flipgate.render.html import render_html

SIZES = [(100, True), (100_000, False), (100_000, True)]
REPEATS = 5
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SEARCH = """() => {
  const box = document.getElementById("search");
  const start = performance.now();
  box.value = "case-77";
  box.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def write_report(folder: Path, cases: int, answers: bool) -> Path:
    """Made-up results in which every case moves."""
    for arm in ("baseline", "candidate"):
        with (folder / f"{arm}.jsonl").open("w") as file:
            for i in range(cases):
                score = (i % 4 == 0) == (arm == "candidate")
                text = {"input": f"Where is order {i}?", "output": f"Order {i} is {'on its way' if score else 'lost'}."}
                print(json.dumps({"case_id": f"case-{i}", "score": score, **text}), file=file)
    arms = folder / "baseline.jsonl", folder / "candidate.jsonl"
    page = folder / "report.html"
    page.write_text(render_html(flipgate.compare(*arms, config={}, floor=False, answers=answers)), encoding="utf-8")
    return page


def open_and_search(browser: Browser, file: Path) -> tuple[float, float]:
    """Milliseconds until the first case is visible, and for one search."""
    page = browser.new_page(offline=True)
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.locator(".case").first.wait_for()
    timings = (time.perf_counter() - start) * 1000, page.evaluate(SEARCH)
    page.close()
    return timings


def main() -> None:
    executable = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    print("| Cases that moved | Answers | File | Opens in | Against the first row | A search |")
    print("|--:|:--|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=FLAGS)
        smallest = 0.0
        for cases, answers in SIZES:
            file = write_report(Path(folder), cases, answers)
            timings = [open_and_search(browser, file) for _ in range(REPEATS)]
            opening, search = map(statistics.median, zip(*timings, strict=True))
            smallest = smallest or opening
            print(
                f"| {cases:,} | {'yes' if answers else 'no'} | {file.stat().st_size / 1e6:.2f} MB "
                f"| {opening:.0f} ms | {opening / smallest:.1f}× | {search:.0f} ms |"
            )


if __name__ == "__main__":
    main()
