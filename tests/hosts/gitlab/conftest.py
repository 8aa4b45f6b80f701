from functools import partial

import pytest

from flipgate.hosts import http
from tests.hosts.github.steps import GOOD
from tests.hosts.gitlab.fake import FakeGitLab
from tests.hosts.gitlab.jobs import Jobs
from tests.hosts.gitlab.server import Server


@pytest.fixture
def gitlab(tmp_path):
    return FakeGitLab(tmp_path / "origin")


@pytest.fixture
def server(gitlab, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(http, "Patience", partial(http.Patience, sleep=lambda _: None))
    with Server(gitlab) as server:
        yield server


@pytest.fixture
def gate(server, tmp_path):
    return Jobs(server, tmp_path)


@pytest.fixture
def change(gitlab):
    """A merge request into a main that has a config and a baseline."""
    gitlab.push({"flipgate.yml": "alpha: 0.01\n"}, results=GOOD)
    return gitlab.open_merge_request()
