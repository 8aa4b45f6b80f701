"""How long the HTML report of 100,000 moved cases takes to open in Chromium, and to search.

python benchmarks/html_open.py [OTHER]

OTHER is the path of another release's `flipgate` command. Its pages are opened in turn with this one's.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

CASES = 100_000
REPEATS = 5
TEXTS = {
    "None": [],
    "Input and answer": ["input", "output"],
    "Also expected answer and reason": ["input", "output", "expected", "reason"],
}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SEARCH = """() => {
  const box = document.getElementById("search");
  const start = performance.now();
  box.value = "case-77";
  box.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def write_results(folder: Path, fields: list[str]) -> None:
    """Made-up results in which every case moves."""
    for arm in ("baseline", "candidate"):
        with (folder / f"{arm}.jsonl").open("w") as file:
            for i in range(CASES):
                score = (i % 4 == 0) == (arm == "candidate")
                text = {
                    "input": f"Where is order {i}?",
                    "output": f"Order {i} is {'on its way' if score else 'lost'}.",
                    "expected": "on its way",
                    "reason": "It matches." if score else "The status is wrong.",
                }
                row = {"case_id": f"case-{i}", "score": score, **{name: text[name] for name in fields}}
                print(json.dumps(row), file=file)


def write_page(command: list[str], page: Path) -> Path:
    arguments = ["compare", "baseline.jsonl", "candidate.jsonl", "--html", page.name]
    done = subprocess.run([*command, *arguments], cwd=page.parent, capture_output=True, text=True, check=False)
    if done.returncode != 1:
        sys.exit(f"That should have been a block.\n{done.stderr}")
    return page


def open_and_search(browser: Browser, file: Path) -> tuple[float, float, float]:
    """Milliseconds until the first case is visible, the page's CPU time by then, and the time for one search."""
    page = browser.new_page(offline=True)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.locator(".case").first.wait_for()
    opening = time.perf_counter() - start
    metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
    timings = opening * 1000, metrics["ProcessTime"] * 1000, page.evaluate(SEARCH)
    page.close()
    return timings


def main() -> None:
    executable = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    commands = {"this": [sys.executable, "-m", "flipgate"]}
    if len(sys.argv) > 1:
        commands["other"] = [str(Path(sys.argv[1]).absolute())]
    print("| Text | Release | File | Opens in | CPU | A search |")
    print("|:--|:--|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=FLAGS)
        for text, fields in TEXTS.items():
            write_results(Path(folder), fields)
            pages = [write_page(command, Path(folder, f"{name}.html")) for name, command in commands.items()]
            turns = [[open_and_search(browser, page) for page in pages] for _ in range(REPEATS)]
            for page, timings in zip(pages, zip(*turns, strict=True), strict=True):
                medians = " | ".join(f"{statistics.median(each):.0f} ms" for each in zip(*timings, strict=True))
                print(f"| {text} | {page.stem} | {page.stat().st_size / 1e6:.1f} MB | {medians} |", flush=True)


if __name__ == "__main__":
    main()
