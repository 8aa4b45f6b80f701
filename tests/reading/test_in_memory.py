"""Rows in memory read as the same rows in a file do."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import flipgate
from tests.reading.helpers import attempts, gated, refusal, scores, write


def rows(failing=0):
    return [
        {"case_id": f"c{n}", "score": None if n == 39 else float(n >= failing), "tags": ["a", "b"], "scores": {"x": 1}}
        for n in range(40)
    ]


def indexed(rows):
    return pd.DataFrame(rows).set_index("case_id").convert_dtypes()


@pytest.mark.parametrize("hold", [list, tuple, iter, pd.DataFrame, indexed, pl.DataFrame, pl.LazyFrame])
def test_read_compare_and_measure_floor(hold):
    in_memory, on_disk = flipgate.read(hold(rows(14))), flipgate.read(write("r.jsonl", rows(14)))
    assert (attempts(in_memory), in_memory.fields) == (attempts(on_disk), on_disk.fields)
    report = flipgate.compare(hold(rows()), hold(rows(14)))
    assert (report.verdict, gated(report)) == ("block", {"score": (39, 14, 0), "x": (40, 0, 0)})
    floor = flipgate.measure_floor(hold(rows()), hold(rows()), hold(rows(1)))
    assert floor.runs == 3 and sorted(floor.metrics["score"].cases["c0"]) == ["0", "1", "1"]


def test_values_of_numpy_and_pandas():
    cells = [np.float32(0.5), np.True_, np.int64(0), pd.NA, np.nan]
    held = [{"id": np.int64(n), "score": cell, "date": datetime.date(2026, 1, 1)} for n, cell in enumerate(cells)]
    assert scores(held) == {"0": 0.5, "1": 1, "2": 0, "3": None, "4": None}


def test_a_list_of_paths_is_still_files():
    paths = [write("a.csv", "id,score\na,1\n"), str(write("b.csv", "id,score\nb,0\n"))]
    assert scores(paths) == {"a": 1, "b": 0}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ([], "at least one row"),
        (pd.DataFrame(), "at least one row"),
        ([{"id": "a", "score": 1}, {"id": "a", "score": 0}], "rows in memory:2: the id a appears twice"),
        ([{"id": "a", "score": 1}, 7], "rows in memory:2"),
        (pd.DataFrame([["a", 1, 0]], columns=["id", "score", "score"]), "several columns called score"),
        (7, "int is no source"),
    ],
)
def test_bad_rows_are_refused_with_their_number(source, words):
    assert words in str(refusal(source))


def test_neither_library_is_imported():
    code = (
        "import sys, flipgate; flipgate.read([{'id': 1, 'score': 1}]); print({'pandas', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
