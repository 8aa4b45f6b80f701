"""Retake docs/images/comment.png: `python -m tests.hosts.github.screenshot`, with gitea and chromium on PATH."""

import tempfile
from pathlib import Path

from tests.hosts.github.gitea import serve
from tests.render.browser import chromium
from tests.render.picture import IMAGES, block_the_change, git


def take(picture):
    with tempfile.TemporaryDirectory() as folder, serve() as gitea, chromium() as browser:
        pull = gitea.open_pull({"arm": "baseline"})
        git(folder, "clone", "--quiet", "--branch", pull["head"]["ref"], pull["base"]["repo"]["clone_url"], ".")
        block_the_change(Path(folder))
        assert gitea.run_action(pull, Path(folder), run="flipgate-run") == 1
        [comment] = gitea.comments(pull)
        page = browser.new_page(viewport={"width": 1200, "height": 1400}, device_scale_factor=2, color_scheme="light")
        page.goto(pull["html_url"])
        page.locator(f"#issuecomment-{comment['id']} .comment-container").screenshot(path=picture)


if __name__ == "__main__":
    take(IMAGES / "comment.png")
