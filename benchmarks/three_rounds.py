"""A `flipgate run` whose time is nearly all flipgate's own: the eval only copies rows from a file."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click

_EVAL = """
if [ "$FLIPGATE_CASES" ]; then cut -d '"' -f 4 "$FLIPGATE_CASES" | grep -F -f - rows.jsonl; else cat rows.jsonl; fi \\
  > "$FLIPGATE_OUTPUT/rows.jsonl"
"""
_PROJECT = Path("three-rounds")
_CASES = 500
_BROKEN = 2
"""So few that only the last round proves the drop."""


def prepare(flipgate: Path) -> Sequence[str | Path]:
    """Make the repository, and give a command that runs both arms in it from the start."""
    shutil.rmtree(_PROJECT, ignore_errors=True)
    _PROJECT.mkdir()
    _write_rows(broken=0)
    git = ["git", "-c", "user.name=speed", "-c", "user.email=speed@example.com", "-c", "commit.gpgsign=false"]
    for arguments in ("init --quiet --initial-branch main", "add --all", "commit --quiet --message Start"):
        subprocess.run([*git, *arguments.split()], cwd=_PROJECT, check=True)
    _write_rows(broken=_BROKEN)
    run = f'cd {_PROJECT} && rm -rf flipgate-run && exec "$@" 2> /dev/null'
    command: list[str | Path] = ["sh", "-c", run, "sh", flipgate, "run", "--json", "report.json"]
    command += ["--markdown", "report.md", "--fail-on", "never", "--", _EVAL]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    if (made := len(json.loads((_PROJECT / "report.json").read_bytes())["rounds"]["rounds"])) != 3:
        raise click.ClickException(f"the run made {made} rounds, and not three")
    return command


def _write_rows(broken: int) -> None:
    rows = ({"case_id": f"case-{case:03}", "score": int(case >= broken and case % 7 < 6)} for case in range(_CASES))
    (_PROJECT / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
