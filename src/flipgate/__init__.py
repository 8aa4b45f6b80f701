"""A release gate for LLM evals that tells regressions from noise."""

from flipgate.api import compare, measure_floor, read
from flipgate.errors import ConfigError, DriftError, FlipgateError, InputError
from flipgate.floor import Floor
from flipgate.policy import Policy
from flipgate.report import Report
from flipgate.results import Results
from flipgate.version import __version__

__all__ = [
    "ConfigError",
    "DriftError",
    "FlipgateError",
    "Floor",
    "InputError",
    "Policy",
    "Report",
    "Results",
    "__version__",
    "compare",
    "measure_floor",
    "read",
]
