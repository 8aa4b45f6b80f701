"""A made-up support bot whose prompt changed by one line, as result files. The manual's picture is of it."""

import json
import random

TOPICS = ["refunds", "shipping", "billing", "accounts"]
PROMPT = (
    "You are the support assistant of a shop. Be brief and polite.\n{}\nNever promise what the policy does not allow."
)
RULES = {"baseline": "Reply with JSON only.", "candidate": "Reply with JSON, formatted so that it is easy to read."}


def support_bot(arm, cases=400):
    """A row for each case. In the candidate, some answers come in a code fence."""
    chance = random.Random(arm)
    for case in range(cases):
        order, topic = 4100 + case, TOPICS[case % 4]
        expected = json.dumps({"order": order, "team": topic})
        is_right = case % 9 != 8 and not (case % 37 == 5 and chance.random() < 0.5)
        answer = expected if is_right else json.dumps({"order": order, "team": "other"})
        reason = None if is_right else "The ticket went to the wrong team."
        if arm == "candidate" and is_right and case % 15 == 0:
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
