import os

import pytest

from tests.hosts.github.fake import FakeGitHub
from tests.hosts.github.openapi import OpenApi
from tests.hosts.github.server import Server
from tests.hosts.github.steps import GOOD, InImage, Runner


@pytest.fixture(scope="session")
def openapi():
    path = os.environ.get("FLIPGATE_TEST_OPENAPI")
    return OpenApi(path) if path else None


@pytest.fixture
def github():
    return FakeGitHub()


@pytest.fixture
def server(github, openapi, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(github, openapi) as server:
        yield server


@pytest.fixture
def run(server, tmp_path):
    return Runner(server, tmp_path)


@pytest.fixture(scope="session")
def image():
    if not os.environ.get("FLIPGATE_TEST_IMAGE"):
        pytest.skip("needs the built image: run `make image`, and name it in FLIPGATE_TEST_IMAGE")
    with InImage(os.environ["FLIPGATE_TEST_IMAGE"], os.environ.get("FLIPGATE_TEST_ENGINE", "docker")) as launcher:
        yield launcher


@pytest.fixture(params=["in-process", "image"])
def run_anywhere(request, server, tmp_path):
    return Runner(server, tmp_path, request.getfixturevalue("image") if request.param == "image" else None)


@pytest.fixture
def pull(github):
    """A pull request into a main that has a config and a baseline."""
    github.push({"flipgate.yml": "alpha: 0.01\n"}, results=GOOD)
    return github.open_pull()
