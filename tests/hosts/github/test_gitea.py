import shutil

import pytest

from tests.hosts.github.steps import GOOD, results


@pytest.mark.skipif(shutil.which("gitea") is None, reason="needs gitea on PATH")
def test_the_comment_is_posted_and_edited_on_gitea(tmp_path, monkeypatch):
    from tests.hosts.github.gitea import BOT, serve

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "base.jsonl").write_text(GOOD)
    (tmp_path / "new.jsonl").write_text(results(failing=[0]))
    with serve() as gitea:
        # Only the base commit's config, which is not in the workspace, makes one failure a block.
        pull = gitea.open_pull({"flipgate.yml": "critical: case-0\n"})
        assert gitea.run_action(pull, tmp_path, baseline="base.jsonl", candidate="new.jsonl") == 1
        [posted] = gitea.comments(pull)
        assert posted["user"]["login"] == BOT and "critical-failed" in posted["body"]

        assert gitea.run_action(pull, tmp_path, baseline="base.jsonl", candidate="base.jsonl") == 0
        [edited] = gitea.comments(pull)
        assert edited["id"] == posted["id"]
        assert "blocked-earlier" in edited["body"] and "critical-failed" not in edited["body"]
