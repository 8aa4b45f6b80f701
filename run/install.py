"""Installs flipgate for run/action.yml, in an environment of its own, with the packages that the image has.

It runs before flipgate's dependencies are there, so it uses the standard library alone.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT_SETTINGS = ("PIP_CONSTRAINT", "PIP_PREFIX", "PIP_TARGET", "PIP_USER", "PYTHONHOME", "PYTHONPATH")
"""A job may set these for its own packages. Its index and its proxy apply here too."""


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("flipgate needs Python 3.11 or later. Put one on the PATH before this step.")
    folder = Path(os.environ["RUNNER_TEMP"], "flipgate-venv")
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    python = Path(paths["scripts"], "python")
    # A job with several suites installs once.
    if not (folder / "installed").exists():
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        install_requirements(python)
        Path(paths["purelib"], "flipgate.pth").write_text(f"{ROOT / 'src'}\n", encoding="utf-8")
        (folder / "installed").touch()
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")


def install_requirements(python: Path) -> None:
    options = ["--quiet", "--disable-pip-version-check", "--no-compile", "--no-deps", "--only-binary", ":all:"]
    requirements = ["--require-hashes", "--requirement", str(ROOT / "requirements/image.txt")]
    environ = {name: value for name, value in os.environ.items() if name not in PROJECT_SETTINGS}
    if subprocess.run([python, "-I", "-m", "pip", "install", *options, *requirements], env=environ).returncode:
        sys.exit("flipgate's packages could not be installed. pip says why above.")


if __name__ == "__main__":
    main()
