"""A real git repository with a small eval in it, whose made-up model fails just the cases that it is told to."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CASES = 40
BROKEN = [f"case-{number}" for number in range(8)]

EVAL = """
import json, os, sys, time

from app import WRONG

listed = os.environ.get("FLIPGATE_CASES")
ids = [json.loads(line)["case_id"] for line in open(listed)] if listed else [f"case-{n}" for n in range(40)]
is_base = os.stat(".").st_ino != int(os.environ["WORKING_TREE_INODE"])
with open(os.environ["CALL_LOG"], "a") as log:
    call = {"base": is_base, "ids": listed and ids, "attempt": os.environ["FLIPGATE_ATTEMPT"], "pid": os.getpid()}
    print(json.dumps(call), file=log)
rows = [{"case_id": id, "score": int(id not in WRONG)} for id in ids]

def write():
    with open(os.path.join(os.environ["FLIPGATE_OUTPUT"], "results.jsonl"), "w") as file:
        file.writelines(json.dumps(row) + "\\n" for row in rows)

exec(os.environ.get("BEFORE_WRITING", ""))
write()
"""
COMMAND = ["--", sys.executable, "run.py"]


def app(wrong=()):
    return f"WRONG = {list(wrong)!r}\n"


@dataclass
class Project:
    root: Path
    cli: object

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "A change")

    def report(self, *arguments):
        """Of `flipgate run`, which must reach a verdict."""
        result = self.cli("run", "--json", "-", *arguments)
        assert result.exit_code in (0, 1), result.stderr
        return json.loads(result.stdout)

    def error(self, *arguments):
        """Of `flipgate run`, which must not."""
        result = self.cli("run", *arguments)
        assert (result.exit_code, result.stdout) == (2, ""), result.stderr
        return result.stderr

    @property
    def calls(self):
        log = self.root.parent / "calls.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def assert_nothing_is_left(self):
        assert len(self.git("worktree", "list").splitlines()) == 1
        assert not list((self.root.parent / "tmp").glob("flipgate*"))


def codes(report):
    return {finding["code"] for finding in report["findings"]}


def confirmed(report):
    return {tally["id"] for tally in report["rounds"]["tallies"] if tally["outcome"] == "confirmed"}


def assert_blocked_on_fresh_attempts(report, broken=BROKEN):
    assert (report["verdict"], report["rounds"]["decided_by"]) == ("block", "rounds"), report["findings"]
    assert confirmed(report) == set(broken)
