"""What the name of a pytest test gives away: a repeat, a parameter that is only a position, and its node id."""

import re
from collections.abc import Container, Sequence

_REPEAT = re.compile(r"(.*)[\[-]([0-9]{1,6})-([0-9]{1,6})\]", re.DOTALL)
_NUMBERED = re.compile(r"(?<=[\[-])([A-Za-z_](?:\w{0,80}[A-Za-z_])?)(0|[1-9][0-9]{0,8})(?=[\]-])")


def split_repeats(names: Sequence[str], ignored: Container[int] = ()) -> list[tuple[str, str | None]]:
    """Each name without the `-2-3` that pytest-repeat adds, and that repeat's number.

    All must have one, but for those at the `ignored` places: a module that was skipped is listed once.
    """
    matches = list(map(_REPEAT.fullmatch, names))
    found = [match for place, match in enumerate(matches) if match or place not in ignored]
    numbers, totals = ({int(match[part]) if match else 0 for match in found} for part in (2, 3))
    if len(numbers) < 2 or totals != {len(numbers)} or max(numbers) != len(numbers):
        return [(name, None) for name in names]
    return [
        (match[1] + ("]" if name[match.end(1)] == "-" else ""), match[2]) if match else (name, None)
        for name, match in zip(names, matches, strict=True)
    ]


def positions(names: Sequence[str]) -> list[bool]:
    """Which names are such as `test_answer[case7]`: pytest numbers from 0 the parameters that it cannot print."""
    series = [[(name.partition("[")[0], word, n == "0") for word, n in _NUMBERED.findall(name)] for name in names]
    seen = set().union(*series)
    return [any((test, word, not is_first) in seen for test, word, is_first in own) for own in series]


def node_id(classname: str, name: str, file: str | None) -> str:
    """What pytest takes on its command line. Only the xunit1 family states the file, so go by naming habits."""
    parts = classname.split(".")
    module = (file or "").replace("\\", "/").removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return "::".join([file, *parts[module.count(".") + 1 :], name])
    end = len(parts)
    while end > 1 and parts[end - 1][:1].isupper():
        end -= 1
    return "::".join(["/".join(parts[:end]) + ".py", *parts[end:], name]) if classname else name
