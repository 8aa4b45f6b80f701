"""Show a pass, a block and a warn of `flipgate run` on a made-up model, and check each verdict."""

import os
from pathlib import Path

from scenes import copy_of, edit_prompt, flipgate_run, git, scene

with copy_of("made-up-model"):
    print("The model is made up: examples/made-up-model/ answers 500 questions, and one in ten is a toss-up.")
    calls = Path("../calls").resolve()
    calls.touch()
    os.environ.update(MADE_UP_CALLS=str(calls), MADE_UP_SNAPSHOT="old")

    edit_prompt("a shop", "our shop")
    scene("A harmless edit of the prompt. Some cases flip each way, which is noise.", "pass")

    edit_prompt("Quote the refund policy where it applies.", "Keep it short.")
    scene("An edit that breaks 13 cases, fewer than noise flips. Fresh attempts find them.", "block")

    git("checkout", "--quiet", "prompt.txt")
    flipgate_run("A run of main is stored as the baseline.", "--no-base", "-o", "main-run")
    os.environ["MADE_UP_SNAPSHOT"] = "new"
    edit_prompt("a shop", "our shop")
    story = "The provider's new snapshot loses 25 cases. The base loses them too, so the harmless edit is not blamed."
    scene(story, "warn", "--baseline", "main-run", finding="baseline-moved")

print("\nA pass, a warn and a block, as expected.")
