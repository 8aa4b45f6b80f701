"""The share of builds that each gate blocks, by the size of the true drop."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.calibration.scenarios import CRUX_UNCHANGED, CURVE
from benchmarks.calibration.tables import GATES, Tables
from benchmarks.calibration.tally import Tally

_LOOKS = {
    "threshold": ("#777777", "s"),
    "mcnemar": ("#e69f00", "^"),
    "flipgate": ("#56b4e9", "o"),
    "recheck": ("#0050a0", "D"),
}


def draw(tables: Tables, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    real, simulated = figure.subplots(1, 2, sharey=True)
    unchanged = next(each for each in tables["real-unchanged"] if each.name == CRUX_UNCHANGED)
    bands = ["unchanged", *(each.name.removeprefix("CRUXEval, ").split(" points")[0] for each in tables["real-worse"])]
    _panel(real, "CRUXEval: 800 cases, real runs", bands, [unchanged, *tables["real-worse"]])
    _panel(simulated, "Simulated: 500 cases, 10% churn", [100 * drop for drop in CURVE], tables["curve"])
    real.set_ylabel("Builds blocked (%), with 95% intervals")
    simulated.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100, metadata={"Software": None})


def _panel(axes: Axes, title: str, drops: Sequence[float] | Sequence[str], tallies: Sequence[Tally]) -> None:
    for gate, label in GATES.items():
        shares = [tally.share(gate) for tally in tallies]
        bars = [[100 * abs(end - share.value) for end in (share.low, share.high)] for share in shares]
        colour, marker = _LOOKS[gate]
        heights = [100 * share.value for share in shares]
        axes.errorbar(drops, heights, list(zip(*bars, strict=True)), color=colour, marker=marker, label=label)
    axes.set(title=title, xlabel="True drop (points)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
