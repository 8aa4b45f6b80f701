"""What a sample of results suggests for the config."""

from collections.abc import Sequence
from dataclasses import dataclass

from flipgate import phrases
from flipgate.gate.scale import choose_metrics
from flipgate.policy import Policy
from flipgate.render.show import ShownField, ShownMetric, describe
from flipgate.results import Results

MOST_LISTED = 20
SMALLEST_SLICE = 8
"""With fewer cases, even a slice in which every one breaks does not reach the slices' half of the default alpha."""


@dataclass(frozen=True)
class Sample:
    format: str
    cases: int
    gated: Sequence[ShownMetric]
    others: Sequence[ShownMetric]
    slices: Sequence[ShownField]
    """The fewest values first."""
    remarks: Sequence[str]


def study(results: Results, policy: Policy, named: Sequence[str]) -> Sample:
    shown = describe(results, policy)
    gated = choose_metrics([results], policy, named)
    slices = [field for field in shown.fields if field.values and 2 <= field.distinct <= shown.cases / SMALLEST_SLICE]
    remarks = [*shown.gaps, *shown.notes]
    if shown.paired_by == "content":
        remarks.append("The ids are only positions, so cases pair by content. Ids of your own survive an edit.")
    if shown.cached:
        remarks.append(f"{phrases.count(shown.cached, 'answer')} came from a cache. Turn it off to measure a floor.")
    return Sample(
        format=shown.format,
        cases=shown.cases,
        gated=[metric for metric in shown.metrics if gated.get(metric.name)],
        others=[metric for metric in shown.metrics if not gated.get(metric.name)],
        slices=sorted(slices, key=lambda field: field.distinct)[:MOST_LISTED],
        remarks=remarks,
    )
