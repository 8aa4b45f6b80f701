"""The old home of step_of."""

from flipgate.gate.scale import step_of

__all__ = ["step_of"]
