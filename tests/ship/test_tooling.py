"""The checks that guard the other checks must be able to fail."""

import shutil
import sys

import pytest

from tests.ship.helpers import ROOT, run


def test_the_demo_shows_its_three_verdicts():
    assert "A pass, a warn and a block, as expected." in run(sys.executable, ROOT / "examples/demo.py").stdout


def test_the_demo_fails_on_a_wrong_verdict(tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # The edit that should break cases then finds nothing to replace, and changes nothing.
    (examples / "made-up-model/prompt.txt").write_text("You answer questions for a shop, by the refund policy.\n")
    assert "should have been a block" in run(sys.executable, examples / "demo.py", code=1).stderr


@pytest.mark.parametrize(
    ("module", "code"),
    [
        ("def test(): pass", 0),
        ("def test(): pytest.skip('no tool')", 1),
        ("@pytest.mark.skipif(True, reason='no tool')\ndef test(): pass", 1),
        ("pytest.skip('no tool', allow_module_level=True)", 2),
    ],
)
def test_in_ci_a_skip_is_a_failure(module, code, tmp_path):
    (tmp_path / "test_it.py").write_text(f"import pytest\n{module}\n")
    done = run(sys.executable, "-m", "pytest", "-p", "tests.ship.no_skips", tmp_path, cwd=ROOT, code=code)
    assert ("No test may skip in CI" in done.stdout) == bool(code)
