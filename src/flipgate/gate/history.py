"""The old name of floor_scores.py."""

from flipgate.gate.floor_scores import spread_of, to_matrix

__all__ = ["spread_of", "to_matrix"]
