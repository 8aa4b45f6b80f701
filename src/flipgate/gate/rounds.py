"""The rule of `flipgate run`: what to run next, or that nothing more is needed."""

from collections.abc import Sequence

from flipgate.floor import Floor
from flipgate.fresh import Request, Rounds
from flipgate.policy import Policy
from flipgate.results import Results


def next_request(
    baseline: Results,
    candidate: Results,
    rounds: Rounds,
    *,
    policy: Policy,
    floor: Floor | None = None,
    history: object = None,
    metrics: Sequence[str] = (),
) -> Request | None:
    """The fresh attempts to make next, given the two first looks and the rounds so far."""
    raise NotImplementedError
