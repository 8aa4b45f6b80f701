"""Retake docs/images/comment.png: `python -m tests.hosts.github.screenshot`, with gitea and chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from flipgate import measure_floor
from flipgate.stored.floor_file import dump_floor
from tests.hosts.github.gitea import serve
from tests.render.browser import chromium

ROOT = Path(__file__).resolve().parents[3]
RESULTS = ROOT / "examples/results"


def take(picture):
    floor = dump_floor(measure_floor(RESULTS / "baseline.jsonl", RESULTS / "baseline-rerun.jsonl"))
    with tempfile.TemporaryDirectory() as folder, serve() as gitea, chromium() as browser:
        workspace = Path(shutil.copytree(RESULTS, folder, dirs_exist_ok=True))
        pull = gitea.open_pull({"flipgate-floor.json": floor})
        assert gitea.run_action(pull, workspace, baseline="baseline.jsonl", candidate="block.jsonl") == 1
        [comment] = gitea.comments(pull)
        page = browser.new_page(viewport={"width": 1200, "height": 1400}, device_scale_factor=2, color_scheme="light")
        page.goto(pull["html_url"])
        page.locator(f"#issuecomment-{comment['id']} .comment-container").screenshot(path=picture)


if __name__ == "__main__":
    take(ROOT / "docs/images/comment.png")
