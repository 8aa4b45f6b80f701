"""What the name of a pytest test gives away: a repeat, a parameter that is only a position, and its node id."""

import re
from collections.abc import Sequence

_REPEAT = re.compile(r"(.*)[\[-]([0-9]{1,6})-([0-9]{1,6})\]", re.DOTALL)
_NUMBERED = re.compile(r"(?<=[\[-])([A-Za-z_](?:\w{0,80}[A-Za-z_])?)(0|[1-9][0-9]{0,8})(?=[\]-])")


def split_repeats(names: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each name without the `-2-3` that pytest-repeat adds, and that repeat's number, if all of them have one."""
    found = [match for name in names if (match := _REPEAT.fullmatch(name))]
    totals = {int(match[3]) for match in found}
    numbers = {int(match[2]) for match in found}
    if len(found) < len(names) or len(numbers) < 2 or totals != {len(numbers)} or max(numbers) != len(numbers):
        return [(name, None) for name in names]
    return [(match[1] + ("]" if match[0][match.end(1)] == "-" else ""), match[2]) for match in found]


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
