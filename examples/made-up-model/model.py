"""A made-up support bot. No model is called: whether it answers a question rightly is a draw at a set rate."""

import os
import random
from pathlib import Path

PROMPT = Path("prompt.txt").read_text()

# A real model needs no seed to be noisy. This one counts its calls, so that the demo tells the same story each time.
_calls = Path(os.environ["MADE_UP_CALLS"])
_calls.write_text(_calls.read_text() + ".")
_chance = random.Random(len(_calls.read_text()))


def answers_rightly(question: int) -> bool:
    return _chance.random() < _rate(question)


def _rate(question: int) -> float:
    if question % 40 == 3 and "refund policy" not in PROMPT:
        return 0
    if question % 20 == 4 and os.environ["MADE_UP_SNAPSHOT"] == "new":
        return 0
    # One question in ten is a toss-up, and one in ten is beyond it.
    return {0: 0.5, 1: 0}.get(question % 10, 1)
