"""The old name of measure_floor.py."""

from flipgate.gate.measure_floor import measure

__all__ = ["measure"]
