"""What became of each case, over the gated metrics together."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from flipgate.gate.comparison import Comparison
from flipgate.gate.pairing import ABSENT
from flipgate.report import Cases
from flipgate.results import Bools


@dataclass(frozen=True)
class Census:
    counts: Cases
    removed: Bools
    """Baseline cases that the candidate lacks, or for which it lacks a gated metric."""
    changed: Bools
    added: list[str]


def take_census(comparison: Comparison) -> Census:
    metrics, pairing = comparison.gated, comparison.pairing
    gone = pairing.partner == ABSENT
    before = any_of(comparison, (metric.baseline.present for metric in metrics))
    after = any_of(comparison, (metric.candidate.present for metric in metrics))
    paired = any_of(comparison, (metric.paired for metric in metrics))
    wholly_removed = gone | (before & ~after)
    changed = pairing.changed & ~wholly_removed
    new = np.append(np.flatnonzero(pairing.origin == ABSENT), pairing.partner[after & ~before & ~changed])
    counts = Cases(
        paired=int(paired.sum()),
        added=len(new),
        removed=int(wholly_removed.sum()),
        changed=int(changed.sum()),
        unscored=int((before & after & ~paired & ~changed).sum()),
    )
    removed = gone | any_of(comparison, (metric.removed for metric in metrics))
    return Census(counts, removed, changed, sorted(comparison.candidate.ids[case] for case in new.tolist()))


def any_of(comparison: Comparison, masks: Iterable[Bools]) -> Bools:
    union = np.zeros(len(comparison.baseline.ids), bool)
    for mask in masks:
        union |= mask
    return union
