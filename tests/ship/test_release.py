"""The script that points a released action at its image, and the pins of that image."""

import re
import shutil
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.ship.helpers import ACTION, ROOT, run, tool

IMAGE = "ghcr.io/owner/flipgate@sha256:" + "0123456789abcdef" * 4


@pytest.fixture
def action(tmp_path):
    """A copy that builds its Dockerfile, even in the checkout of a release."""
    copy = shutil.copyfile(ROOT / "action.yml", tmp_path / "action.yml")
    copy.write_text(copy.read_text(encoding="utf-8").replace(ACTION["runs"]["image"], "Dockerfile"), encoding="utf-8")
    return copy


def point(action, image, code=0):
    return run(tool("bash"), ROOT / ".ci/point-action", action, image, code=code)


def test_only_the_image_changes(action):
    point(action, IMAGE)
    assert yaml.safe_load(action.read_bytes()) == ACTION | {"runs": {"using": "docker", "image": f"docker://{IMAGE}"}}
    assert list(action.parent.iterdir()) == [action]


@pytest.mark.parametrize(
    "image", ["", "ghcr.io/owner/flipgate:v1", IMAGE[:-1], IMAGE.replace("owner", "Owner"), f"{IMAGE}\nx", f"&|{IMAGE}"]
)
def test_an_image_without_a_sound_digest_is_refused(action, image):
    before = action.read_bytes()
    assert "digest" in point(action, image, code=2).stderr
    assert action.read_bytes() == before


def test_an_action_that_is_already_pointed_is_refused(action):
    point(action, IMAGE)
    assert "exactly one line" in point(action, IMAGE, code=2).stderr


def test_the_image_pins_every_dependency_and_names_no_index():
    lock = (ROOT / "requirements/image.txt").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+).*\\\n +--hash=sha256:", lock, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "run `make lock`"
    assert "://" not in lock
