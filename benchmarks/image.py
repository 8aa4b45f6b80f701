"""The action's image against a plain `pip install .`, and against a pruned copy: build time, size and start-up.

Run it with `make image-benchmark`. They take turns, and nothing comes from a build cache.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 5
TAG = "localhost/flipgate:benchmark"
COMPARE = ["compare", "/results/baseline.jsonl", "/results/pass.jsonl"]
PLAIN = """\
COPY . /source
RUN python3 -m pip install /source
"""
LAST_INSTALL_STEP = "> flipgate.pth"
PRUNE = (
    " && find scipy -mindepth 1 -maxdepth 1 -type d ! -name '_*' ! -name special -exec rm -r {} +"
    " && find numpy scipy -type d -name tests -prune -exec rm -r {} +"
)


@dataclass
class Image:
    name: str
    dockerfile: str
    entrypoint: str
    build_seconds: list[float] = field(default_factory=list)
    run_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return done.stdout.strip()


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    output(*command)
    return time.perf_counter() - start


def build(dockerfile: str, context: Path) -> float:
    (context / "Dockerfile").write_text(dockerfile)
    return seconds(ROOT / ".ci/build-image", TAG, "--no-cache", context)


def in_container(engine: str, entrypoint: str, *arguments: str) -> tuple[str, float]:
    """The output and the time of one command, in a new container as on a runner."""
    mount = ["--volume", f"{ROOT}/examples/results:/results:ro"]
    if engine == "docker":
        container, command = None, ["docker", "run", "--rm", *mount, "--entrypoint", entrypoint, TAG]
    else:
        container = output("buildah", "from", "--pull-never", TAG)
        command = ["buildah", "run", "--isolation", "chroot", *mount, container, "--", entrypoint]
    try:
        start = time.perf_counter()
        return output(*command, *arguments), time.perf_counter() - start
    finally:
        if container:
            output("buildah", "rm", container)


def megabytes(engine: str) -> float:
    usage, _ = in_container(engine, "du", "--summarize", "--bytes", "--one-file-system", "/")
    return int(usage.split()[0]) / 1e6


def measure(engine: str, context: Path) -> list[Image]:
    ours = (ROOT / "Dockerfile").read_text()
    base = "".join(line for line in ours.splitlines(keepends=True) if line.startswith(("ARG ", "FROM ")))
    # This also fetches or builds the base, which is then in no timing.
    build(base, context)
    base_megabytes = megabytes(engine)
    images = [
        Image("`Dockerfile`", ours, "/entrypoint.sh"),
        Image("With SciPy pruned", ours.replace(LAST_INSTALL_STEP, LAST_INSTALL_STEP + PRUNE), "/entrypoint.sh"),
        Image("Plain `pip install .`", base + PLAIN, "flipgate"),
    ]
    for _ in range(ROUNDS):
        for image in images:
            output(engine, "rmi", TAG)
            image.build_seconds.append(build(image.dockerfile, context))
            image.run_seconds.append(in_container(engine, image.entrypoint, *COMPARE)[1])
            image.megabytes = megabytes(engine) - base_megabytes
    output(engine, "rmi", TAG)
    return images


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} s ({min(times):.2f}–{max(times):.2f})"


def main() -> None:
    engine = output(ROOT / ".ci/container-engine")
    with tempfile.TemporaryDirectory() as scratch:
        context = Path(scratch)
        for folder in ("src", "requirements"):
            shutil.copytree(ROOT / folder, context / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for file in ("pyproject.toml", "README.md", "LICENSE", "entrypoint.sh"):
            shutil.copy(ROOT / file, context)
        images = measure(engine, context)
    print(f"With {engine}: the median and range of {ROUNDS} rounds.\n")
    print("| Image | Build | Added to the base | First `compare`, 500 cases |\n|---|---|---|---|")
    for image in images:
        print(
            f"| {image.name} | {spread(image.build_seconds)} | {image.megabytes:.0f} MB | {spread(image.run_seconds)} |"
        )


if __name__ == "__main__":
    main()
