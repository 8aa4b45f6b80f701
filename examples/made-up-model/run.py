"""All that `flipgate run` asks of an eval: run the cases that are listed, and write a row for each."""

import json
import os
from pathlib import Path

from model import answers_rightly

QUESTIONS = {f"question-{number}": number for number in range(500)}

ids = list(QUESTIONS)
if listed := os.environ.get("FLIPGATE_CASES"):
    ids = [json.loads(line)["case_id"] for line in Path(listed).read_text().splitlines()]

with Path(os.environ["FLIPGATE_OUTPUT"], "results.jsonl").open("w") as results:
    for case_id in ids:
        print(json.dumps({"case_id": case_id, "passed": answers_rightly(QUESTIONS[case_id])}), file=results)
