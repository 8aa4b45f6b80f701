"""Retake docs/images/report.png: `python -m tests.render.picture`, with chromium on PATH."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.render import made_up
from tests.render.browser import chromium

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"
WIDTH = 1080


def git(folder, *arguments):
    author = ["-c", "user.name=example", "-c", "user.email=example@example.com"]
    subprocess.run(["git", *author, *arguments], cwd=folder, check=True)


def block_the_change(repository):
    """Make the made-up change, and have `flipgate run` block it. That leaves flipgate-run/ and report.html."""
    (repository / "arm").write_text("candidate")
    run = [sys.executable, "-m", "flipgate", "run", "--html", "report.html", "--", sys.executable, made_up.__file__]
    assert subprocess.run(run, cwd=repository, check=False).returncode == 1


def take(picture):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        Path(folder, "arm").write_text("baseline")
        git(folder, "init", "--quiet", "--initial-branch", "main")
        git(folder, "add", "arm")
        git(folder, "commit", "--quiet", "--message", "Start")
        block_the_change(Path(folder))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, offline=True)
        page.goto(Path(folder, "report.html").as_uri())
        end = page.locator(".case").nth(3).bounding_box()["y"]
        page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": WIDTH, "height": end})


if __name__ == "__main__":
    take(IMAGES / "report.png")
