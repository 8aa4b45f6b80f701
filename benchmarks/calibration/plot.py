"""The share of builds that each gate blocks, by the size of the true drop."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.calibration.results import Tallies
from benchmarks.calibration.scenarios import CRUX_BANDS, CRUX_UNCHANGED, CURVE
from benchmarks.calibration.tally import Tally

_LINES = {
    "run": ("flipgate run", "#003c78", "D"),
    "recheck": ("flipgate compare, with a recheck", "#009e73", "v"),
    "compare": ("flipgate compare", "#56b4e9", "o"),
    "mcnemar": ("McNemar alone", "#e69f00", "^"),
    "threshold": ("2-point threshold", "#777777", "s"),
}


def draw(tallies: Tallies, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    real, simulated = figure.subplots(1, 2, sharey=True)
    crux = [
        tallies["unchanged", CRUX_UNCHANGED],
        *(tallies["worse", f"CRUXEval, {band} points"] for band in CRUX_BANDS),
    ]
    curve = [tally for (table, _), tally in tallies.items() if table == "curve"]
    _panel(real, "CRUXEval: 800 cases, real runs", ["unchanged", *CRUX_BANDS], crux)
    _panel(simulated, "Simulated: 500 cases, 10% churn", [100 * drop for drop in CURVE], curve)
    real.set_ylabel("Builds blocked (%), with 95% intervals")
    simulated.legend(frameon=False, loc="lower right", fontsize="small")
    figure.savefig(path, dpi=100, metadata={"Software": None})


def _panel(axes: Axes, title: str, drops: Sequence[float] | Sequence[str], tallies: Sequence[Tally]) -> None:
    for gate, (label, colour, marker) in _LINES.items():
        shares = [tally[gate] for tally in tallies]
        bars = [[100 * abs(end - share.value) for end in (share.low, share.high)] for share in shares]
        heights = [100 * share.value for share in shares]
        axes.errorbar(drops, heights, list(zip(*bars, strict=True)), color=colour, marker=marker, label=label)
    axes.set(title=title, xlabel="True drop (points)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
