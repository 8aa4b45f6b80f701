"""The benchmark's results as Markdown, and its targets."""

from collections.abc import Iterator, Mapping, Sequence

from benchmarks.calibration.scenarios import CRUX_TARGET, CRUX_UNCHANGED
from benchmarks.calibration.tally import Estimate, Tally
from benchmarks.manual import table

Tables = Mapping[str, Sequence[Tally]]
GATES = {
    "threshold": "2-point threshold",
    "mcnemar": "McNemar alone",
    "flipgate": "flipgate",
    "recheck": "With recheck",
}
_UNCHANGED = GATES | {"warned": "Warned", "extra calls": "Extra calls"}
_COLUMNS = {
    "real-unchanged": _UNCHANGED,
    "independent": _UNCHANGED | {"incomplete": "Blocked as `incomplete`"},
    "dependent": _UNCHANGED,
    "real-worse": GATES | {"extra calls": "Extra calls"},
    "worse": GATES | {"extra calls": "Extra calls"},
    "detectable": {"flipgate": "Blocked"},
    "interval": {"covered": "Covered"},
}


def as_markdown(tables: Tables) -> dict[str, str]:
    made = {"targets": table(["Target", "Measured", "Missed by"], _targets(tables))}
    for name, columns in _COLUMNS.items():
        rows = ([each.name, f"{each.trials:,}", *(_cell(each, key) for key in columns)] for each in tables[name])
        made[name] = table(["", "Trials", *columns.values()], rows)
    return made


def _estimate(tally: Tally, key: str) -> Estimate:
    return tally.mean(key) if key == "extra calls" else tally.share(key)


def _cell(tally: Tally, key: str) -> str:
    estimate = _estimate(tally, key)
    digits = 1 if estimate.value < 0.1 else 0
    value, low, high = (f"{100 * each:.{digits}f}" for each in (estimate.value, estimate.low, estimate.high))
    return f"**{value}** ({low}–{high})"


def _targets(tables: Tables) -> Iterator[list[str]]:
    unchanged = [*tables["independent"], *tables["real-unchanged"]]
    crux = {each.name: [each] for each in (*tables["real-unchanged"], *tables["real-worse"])}
    for target, tallies, key, least, most in (
        ("Unchanged, independent attempts: at most 1% blocked", unchanged, "flipgate", 0, 0.01),
        ("The same, with the recheck: at most 1.2%", unchanged, "recheck", 0, 0.012),
        ("The same: at most 7% warned", unchanged, "warned", 0, 0.07),
        ("CRUXEval, 2 to 5 points apart: at least 80% blocked with the recheck", crux[CRUX_TARGET], "recheck", 0.8, 1),
        ("CRUXEval, unchanged: under 15% extra calls", crux[CRUX_UNCHANGED], "extra calls", 0, 0.15),
        ("`detectable` is blocked 75–85% of the time", tables["detectable"], "flipgate", 0.75, 0.85),
        ("The 95% interval covers at least 93%", tables["interval"], "covered", 0.93, 1),
    ):
        values = {each.name: _estimate(each, key).value for each in tallies}
        extremes = dict.fromkeys(f"{pick(values.values()):.1%}" for pick in (min, max))
        missed = [f"{name} ({value:.1%})" for name, value in values.items() if not least <= value <= most]
        yield [target, " to ".join(extremes), "; ".join(missed) or "no row"]
