"""Cases that have a position for an id, and no content to pair them by. A reorder would pair them wrongly."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from flipgate.errors import InputError
from flipgate.phrases import clip

Hints = Mapping[str, str]
"""Metadata that stays with a case, such as its category."""

_FIX = (
    "Give the parameters ids, as in parametrize(..., ids=...), or call record_property with each case's case_id or "
    "input. Then write the results of both again."
)


def refuse_shifted(before: Mapping[str, Hints], after: Mapping[str, Hints]) -> None:
    """Refuse two runs in which the same ids visibly stand for other cases."""
    theirs = _by_test(after)
    for test, ids in _by_test(before).items():
        if not (shared := sorted(set(ids) & set(theirs.get(test, ())))):
            continue
        for name in sorted({name for id in shared for name in before[id]}):
            old, new = _tally(before, ids, name), _tally(after, theirs[test], name)
            moved = [id for id in shared if len({before[id].get(name), after[id].get(name)} - {None}) == 2]
            # Values that only changed places are a reorder. New values are something that each run records afresh.
            if moved and (old <= new or new <= old):
                problem = (
                    f"ids such as {clip(moved[0])} are only positions, and the cases were reordered: "
                    f"{len(moved):,} of them have another {clip(name)} in the other run"
                )
                raise InputError(problem, fix=_FIX)


def _by_test(cases: Mapping[str, Hints]) -> dict[str, list[str]]:
    tests = defaultdict(list)
    for id in cases:
        tests[id.partition("[")[0]].append(id)
    return tests


def _tally(cases: Mapping[str, Hints], ids: Sequence[str], name: str) -> Counter[str]:
    return Counter(cases[id][name] for id in ids if name in cases[id])
