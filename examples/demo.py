"""Show a pass, a warn and a block on the made-up results beside this file, and check each verdict."""

import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

RESULTS = Path(__file__).resolve().parent / "results"
FLIPGATE = Path(sysconfig.get_path("scripts")) / "flipgate"

# The verdict, which also names the candidate's file; its exit code; the story; more options.
SCENES: list[tuple[str, int, str, list[str]]] = [
    ("pass", 0, "9 cases got worse and 6 better, which is what noise looks like.", []),
    ("warn", 0, "39 got worse and 41 better: the same pass rate, but not the same system.", []),
    ("block", 1, "62 got worse and 18 better, most of the damage in one topic.", ["--slice-by", "topic"]),
]


def run(folder: Path, story: str, arguments: list[str]) -> int:
    print(f"\n=== {story}\n$ flipgate {shlex.join(arguments)}\n", flush=True)
    return subprocess.run([FLIPGATE, *arguments], cwd=folder, check=False).returncode


def demo(folder: Path) -> None:
    print("These results are made up: 500 cases, each a pass or a fail, from examples/results/.")
    story = "First the noise floor, from two runs of the unchanged system."
    if run(folder, story, ["floor", "baseline.jsonl", "baseline-rerun.jsonl"]) != 0:
        sys.exit("The demo failed: no floor was measured.")
    for expected, expected_code, story, options in SCENES:
        report = f"{expected}-report.json"
        arguments = ["compare", "baseline.jsonl", f"{expected}.jsonl", *options, "--json", report]
        code = run(folder, f"A {expected}. {story}", arguments)
        if code != expected_code or json.loads((folder / report).read_bytes())["verdict"] != expected:
            sys.exit(f"The demo failed: {expected}.jsonl should be a {expected}, with exit code {expected_code}.")
    print("\nA pass, a warn and a block, as expected.")


if __name__ == "__main__":
    # A copy, so that the floor is measured afresh and no config of the caller's applies.
    with tempfile.TemporaryDirectory() as scratch:
        demo(Path(shutil.copytree(RESULTS, scratch, dirs_exist_ok=True)))
