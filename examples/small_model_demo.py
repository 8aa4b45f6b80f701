"""Gate a real small model: no change, and then a one-line change of its prompt."""

from scenes import copy_of, edit_prompt, flipgate_run

with copy_of("small-model"):
    unchanged = flipgate_run("No change. The model is sampled, so cases flip all the same.")
    edit_prompt("Is the customer's review positive or negative?", "Label the review as positive, negative or neutral.")
    changed = flipgate_run('The prompt offers "neutral" too, which no review here is.')

if (unchanged, changed) != (0, 1):
    raise SystemExit(f"The exit codes were {unchanged} and {changed}, not 0 and 1. Chance does that now and then.")
print("\nThe unchanged system got through, and the change of prompt was blocked.")
