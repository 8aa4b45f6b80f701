"""Evidence in words, for the messages of findings."""

from flipgate.gate.evidence import Evidence
from flipgate.phrases import amount, clip, count


def subject(evidence: Evidence) -> str:
    """`score`, or `score, where topic is billing`."""
    name, group = clip(evidence.metric.name), evidence.slice
    return f"{name}, where {clip(group.field)} is {clip(group.name)}" if group else name


def moves(evidence: Evidence) -> str:
    return f"{count(evidence.worse, 'case')} got worse and {evidence.better:,} better"


def per_case(evidence: Evidence, figure: float) -> str:
    """A total over the cases, as a change in the mean."""
    return amount(figure / len(evidence.cases), evidence.metric.scale.unit_range)
