"""What is tried. Unless its name says otherwise, a world has 500 pass/fail cases, 10% churn and a five-run floor."""

from dataclasses import replace
from pathlib import Path

from benchmarks.calibration import real, simulated
from benchmarks.calibration.simulated import World
from benchmarks.calibration.tally import Row

CURVE = [0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08]
CRUX_TARGET = "CRUXEval, 2 to 5 points apart"
CRUX_UNCHANGED = "CRUXEval, 20 configurations"

INDEPENDENT = {
    "30 cases": World(cases=30),
    "30 cases, churn 30%": World(cases=30, churn=0.3),
    "200 cases": World(cases=200),
    "200 cases, churn 30%": World(cases=200, churn=0.3),
    "churn 0%": World(churn=0),
    "churn 2%": World(churn=0.02),
    "churn 10%": World(),
    "5,000 cases": World(cases=5000),
    "5,000 cases, churn 30%": World(cases=5000, churn=0.3),
    "two-run floor": World(floor_runs=2),
    "no floor": World(floor_runs=0),
    "continuous scores, 200 cases": World(cases=200, scores="continuous"),
    "scores from 1 to 5, 200 cases": World(cases=200, scores="five levels"),
    "5 runs against 1": World(repeats=(5, 1)),
    "1 run against 3": World(repeats=(1, 3)),
    "3 runs each, `claim: traffic`": World(repeats=(3, 3), claim="traffic"),
    "5 metrics, 20 slices, 1,000 cases": World(cases=1000, metrics=5, slices=20),
    "0.5% of calls err": World(errors=0.005),
    "3% of calls err": World(errors=0.03),
}
_DRIFTING = World(churn=0.2, drift=0.3)
DEPENDENT = {
    "clusters of 10, not declared, no floor": World(cluster_size=10, floor_runs=0),
    "clusters of 10, not declared": World(cluster_size=10),
    "clusters of 10, with `cluster_by`": World(cluster_size=10, cluster_by=True),
    "drift, no floor": replace(_DRIFTING, floor_runs=0),
    "drift, two-run floor": replace(_DRIFTING, floor_runs=2),
    "drift, five-run floor": _DRIFTING,
    "drift, ten-run floor": replace(_DRIFTING, floor_runs=10),
}
WORSE = {
    "30 cases, 20 points": World(cases=30, drop=0.2),
    "200 cases, 5 points": World(cases=200, drop=0.05),
    "churn 0%, 2 points": World(churn=0, drop=0.02),
    "churn 30%, 5 points": World(churn=0.3, drop=0.05),
    "5,000 cases, 1 point": World(cases=5000, drop=0.01),
    "continuous scores, 200 cases, 2 points": World(cases=200, scores="continuous", drop=0.02),
    "scores from 1 to 5, 200 cases, 0.1": World(cases=200, scores="five levels", drop=0.1),
    "5 runs against 1, 3 points": World(repeats=(5, 1), drop=0.03),
    "3 runs each, 3 points": World(repeats=(3, 3), drop=0.03),
    "5 metrics, 20 slices, 1,000 cases, 30 points in one slice": World(
        cases=1000, metrics=5, slices=20, drop=0.015, in_one_slice=True
    ),
    "3% of calls err, 3 points": World(errors=0.03, drop=0.03),
    "3 points, striking attempts at random": World(drop=0.03, even=True),
    "clusters of 10 with `cluster_by`, 10 points": World(cluster_size=10, cluster_by=True, drop=0.1),
    "drift, ten-run floor, 5 points": replace(_DRIFTING, floor_runs=10, drop=0.05),
}
_EVEN = World(even=True)
DETECTABLE = {
    "30 cases": replace(_EVEN, cases=30),
    "200 cases": replace(_EVEN, cases=200),
    "200 cases, churn 30%": replace(_EVEN, cases=200, churn=0.3),
    "churn 0%": replace(_EVEN, churn=0),
    "churn 2%": replace(_EVEN, churn=0.02),
    "churn 10%": _EVEN,
    "5,000 cases": replace(_EVEN, cases=5000),
    "no floor": replace(_EVEN, floor_runs=0),
    "continuous scores, 200 cases": replace(_EVEN, cases=200, scores="continuous"),
    "scores from 1 to 5, 200 cases": replace(_EVEN, cases=200, scores="five levels"),
    "5 runs against 1": replace(_EVEN, repeats=(5, 1)),
    "3 runs each": replace(_EVEN, repeats=(3, 3)),
    "3 runs each, cases stay broken": World(repeats=(3, 3)),
    "3 runs each, `claim: traffic`": replace(_EVEN, repeats=(3, 3), claim="traffic"),
    "3 runs each, `claim: traffic`, cases stay broken": World(repeats=(3, 3), claim="traffic"),
    "5 metrics": replace(_EVEN, metrics=5),
    "clusters of 10, with `cluster_by`": replace(_EVEN, cluster_size=10, cluster_by=True),
    "`cluster_by`, though cases are independent": replace(_EVEN, cluster_by=True),
    "drift, ten-run floor": replace(_DRIFTING, floor_runs=10, even=True),
}
INTERVAL = {
    "30 cases, unchanged": World(cases=30),
    "30 cases, churn 0%, 5 points": World(cases=30, churn=0, drop=0.05),
    "30 cases, churn 2%, 15 points": World(cases=30, churn=0.02, drop=0.15),
    "30 cases, churn 30%, 15 points": World(cases=30, churn=0.3, drop=0.15),
    "30 cases, 5 runs each, 5 points": World(cases=30, repeats=(5, 5), drop=0.05),
    "30 cases, continuous scores, 2 points": World(cases=30, scores="continuous", drop=0.02),
    "30 cases, scores from 1 to 5, 0.2": World(cases=30, scores="five levels", drop=0.2),
    "100 cases, churn 2%, 5 points": World(cases=100, churn=0.02, drop=0.05),
    "5 runs against 1, 3 points": World(repeats=(5, 1), drop=0.03),
    "clusters of 10 with `cluster_by`, 10 points": World(cluster_size=10, cluster_by=True, drop=0.1),
    "5,000 cases, 3 points": World(cases=5000, drop=0.03),
}


def simulated_tables(trials: int) -> dict[str, list[Row]]:
    """Rare events get the full number of trials, and common ones a part of it."""
    curve = {f"{drop * 100:g} points": World(drop=drop) for drop in CURVE}
    return {
        table: [Row(name, experiment, [world], max(trials // part, 1)) for name, world in worlds.items()]
        for table, worlds, experiment, part in (
            ("independent", INDEPENDENT, simulated.gates, 1),
            ("dependent", DEPENDENT, simulated.gates, 2),
            ("worse", WORSE, simulated.gates, 8),
            ("curve", curve, simulated.gates, 4),
            ("detectable", DETECTABLE, simulated.at_detectable, 4),
            ("interval", INTERVAL, simulated.covered, 2),
        )
    }


def real_tables(folder: Path, trials: int) -> dict[str, list[Row]]:
    crux, stability = folder / "cruxeval-output", folder / "llm-stability"
    few, many = max(trials // 100, 1), max(trials // 20, 1)
    return {
        "real-unchanged": [
            Row(CRUX_UNCHANGED, real.gates, real.unchanged(crux), many),
            Row("llm-stability, GPT-4o", real.gates, real.unchanged(stability, "gpt-4o*"), many),
            Row("llm-stability, three of GPT-3.5", real.gates, real.unchanged(stability, "gpt-3.5*"), many),
            Row("τ-bench airline, 50 cases", real.gates, real.unchanged(folder / "tau-bench-airline"), many),
        ],
        "real-worse": [
            Row("CRUXEval, 1 to 2 points apart", real.gates, real.apart(crux, 0.01, 0.02), few),
            Row(CRUX_TARGET, real.gates, real.apart(crux, 0.02, 0.05), few),
            Row("CRUXEval, 5 to 10 points apart", real.gates, real.apart(crux, 0.05, 0.1), few),
        ],
    }
