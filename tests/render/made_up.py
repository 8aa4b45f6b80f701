"""A made-up support bot whose prompt changed by one line. The manual's pictures are of it.

Run as a program, it is an eval that `flipgate run` can drive.
"""

import json
import os
import random
from pathlib import Path

TOPICS = ["refunds", "shipping", "billing", "accounts"]
PROMPT = "You are a shop's support assistant. Be polite.\n{}\nNever promise what the policy does not allow."
RULES = {"baseline": "Reply with JSON only.", "candidate": "Reply with JSON, formatted so that it is easy to read."}


def support_bot(arm, seed=0, cases=400):
    """A row for each case. A few are flaky, and in the candidate some answers come in a code fence."""
    chance = random.Random(f"{arm} {seed}")
    for case in range(cases):
        order, topic = 4100 + case, TOPICS[case % 4]
        expected = json.dumps({"order": order, "team": topic})
        is_right = case % 9 != 8 and not (case % 11 == 5 and chance.random() < 0.5)
        answer = expected if is_right else json.dumps({"order": order, "team": "other"})
        reason = None if is_right else "The ticket went to the wrong team."
        if arm == "candidate" and is_right and case % 30 == 0:
            is_right, answer, reason = False, f"```json\n{answer}\n```", "The answer is not valid JSON."
        yield {
            "case_id": f"ticket-{case:03}",
            "topic": topic,
            "system_prompt": PROMPT.format(RULES[arm]),
            "input": [{"role": "user", "content": f"I have a question about {topic} for order {order}."}],
            "expected": expected,
            "output": answer,
            "score": int(is_right),
            "reason": reason,
        }


def main():
    """The file `arm` says which arm this checkout is."""
    rows = support_bot(Path("arm").read_text(), os.environ["FLIPGATE_ATTEMPT"])
    if listed := os.environ.get("FLIPGATE_CASES"):
        wanted = {json.loads(line)["case_id"] for line in Path(listed).read_text().splitlines()}
        rows = (row for row in rows if row["case_id"] in wanted)
    Path(os.environ["FLIPGATE_OUTPUT"], "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
