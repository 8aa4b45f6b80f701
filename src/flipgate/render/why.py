"""What the cases that got worse share, and what changed between the arms, in words that quote no model text."""

from flipgate.explanation import Difference, Trait, TraitKind
from flipgate.render import tables
from flipgate.render.blocks import Block, Bullets, Paragraph, Strong, Text, code, join, say
from flipgate.report import Report

_MOST_DIFFERENCES = 4

_TRAITS: dict[TraitKind, str] = {
    "empty": "now have an empty answer",
    "truncated": "now have an answer truncated at the length limit",
    "longer": "now have a much longer answer",
    "not-json": "no longer parse as JSON",
    "refusal": "now open with a refusal or an apology",
    "code-fence": "now open with a code fence",
    "opening": "now open with the same new words",
    "assertion": "now fail the same assertion",
    "error": "now end in the same error",
    "same-answer": "have the same answer as before, with another score",
    "tag": "have the tag",
    "new-value": "now share a new value of",
}

_HINTS: dict[TraitKind, str] = {
    "empty": "Start with why the answers are empty.",
    "truncated": "Start with the limit on the answer's length.",
    "longer": "Start with what made the answers longer.",
    "not-json": "Start with the format that the prompt asks for.",
    "code-fence": "Start with the format that the prompt asks for.",
    "refusal": "Start with what makes the model refuse.",
    "error": "Start with the error.",
    "same-answer": "Start with the grader, since the answers did not change.",
}


def traits_title(report: Report) -> Text:
    trait = report.traits[0]
    in_slice = say(" in ", code(trait.slice)) if trait.slice else ()
    on_metric = say(" on ", code(trait.metric)) if len(report.metrics) > 1 else ()
    title = "What the worse cases share"
    return say(Strong(title), in_slice, on_metric, ":") if in_slice or on_metric else say(Strong(f"{title}:"))


def trait_words(trait: Trait) -> Text:
    """What follows "24 of the 30"."""
    named = say(", " if trait.kind == "assertion" else " ", code(trait.name)) if trait.name else ()
    return say(_TRAITS[trait.kind], named)


def trait_line(trait: Trait) -> Text:
    others = (
        f"; {trait.held_with_trait:,} of the {trait.held:,} others {'does' if trait.held_with_trait == 1 else 'do'}"
    )
    return say(f"{len(trait.ids):,} of the {trait.worse:,} ", trait_words(trait), others if trait.held > 1 else "", ".")


def traits(report: Report) -> list[Block]:
    if not report.traits:
        return []
    return [Paragraph(traits_title(report)), Bullets([trait_line(trait) for trait in report.traits])]


def hint(report: Report) -> str:
    """Where to start, by the most telling trait."""
    return _HINTS.get(report.traits[0].kind, "") if report.traits else ""


def what_changed(report: Report) -> list[Block]:
    if not report.differences:
        return []
    shown = [difference(each) for each in report.differences[:_MOST_DIFFERENCES]]
    more = f"{len(report.differences) - len(shown):,} more" if len(report.differences) > len(shown) else ""
    return [Paragraph(say(Strong("What changed:"), " ", join([*shown, more], "; "), "."))]


def difference(setting: Difference) -> Text:
    if not (setting.baseline or setting.candidate):
        return say(f"the {setting.name}")
    before, after = (tables.names(values, 3) or say("not set") for values in (setting.baseline, setting.candidate))
    return say(code(setting.name), " from ", before, " to ", after)
