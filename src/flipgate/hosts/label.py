"""Whether any of the override labels counts. Any doubt is a refusal."""

from collections.abc import Callable, Iterable, Sequence

from flipgate.context import Override
from flipgate.hosts.host import LabelCheck
from flipgate.hosts.http import ApiError


class Refused(Exception):
    """Why a label does not count, and how to mend that."""


def first_that_counts(accepted: Sequence[str], present: Iterable[str], verify: Callable[[str], Override]) -> LabelCheck:
    """`verify` is the host's check of who added a label, and for which commit. It raises `Refused`."""
    on_pull = {label.lower() for label in present}
    refusals = []
    for label in accepted:
        if label.lower() in on_pull:
            try:
                return LabelCheck(override=verify(label))
            except (Refused, ApiError) as error:
                refusals.append(f"The label {label} does not count. {error}")
    return LabelCheck(refusal=" ".join(refusals) or None)
