"""What the caller wants read, and what one reading keeps track of across its files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from flipgate.errors import InputError
from flipgate.phrases import clip, some
from flipgate.reading.values import TEXT_NAMES, as_text, label, squash

ANSWER_CHARACTERS = 4000
TEXT_BUDGET = 32_000_000
VALUES_LISTED = 20


@dataclass(frozen=True)
class ReadOptions:
    """How to read an arm. Every name may be a dotted path."""

    id_field: str | None = None
    select: Mapping[str, str] = field(default_factory=dict)
    """Keep the rows that have these values, compared as text."""
    metrics: Sequence[str] = ()
    """Read these as metrics, beside those found anyway. One that the files lack is simply absent."""
    fields: Sequence[str] | None = None
    """The metadata to keep. None keeps all that is plausible."""
    text: bool = False
    """Keep inputs and outputs, clipped and within a budget."""
    progress: bool = False
    """Show a progress bar for big files, if standard error is a terminal."""
    unscored: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each metric, the values that stand for a judge that failed."""


class Reading:
    """The state that the files of one arm share."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._budget = TEXT_BUDGET if options.text else 0
        self._seen: dict[str, set[str]] = {name: set() for name in options.select}
        self.left_out = 0
        """Rows that the selection did not keep."""

    def keep_text(self, value: object) -> str | None:
        """An input or an answer as the HTML report shows it, while the budget lasts."""
        if self._budget <= 0 or not (text := as_text(value)):
            return None
        text = clip(text, ANSWER_CHARACTERS)
        self._budget -= len(text)
        return text

    def selects(self, name: str, value: object) -> bool:
        """Whether a row with this value of a selected field is kept. Any one of a list of tags will do."""
        texts = [text for item in (value if isinstance(value, list) else [value]) if (text := label(item))]
        texts = [normalize("NFC", text) for text in texts]
        if len(self._seen[name]) < 1000:
            self._seen[name].update(texts)
        wanted = normalize("NFC", str(self.options.select[name]))
        return any(_same(text, wanted) for text in texts)

    def nothing_selected(self, source: str) -> InputError:
        wanted = " and ".join(f"{name}={clip(str(value))}" for name, value in self.options.select.items())
        found = " ".join(_values_of(name, values) for name, values in self._seen.items())
        return InputError(f"no row has {wanted}", fix=f"{found} Change --select, or select in the config.", path=source)


def _same(text: str, wanted: str) -> bool:
    if wanted.lower() in ("true", "false"):
        return text.lower() == wanted.lower()
    return text in (wanted, f"{wanted}.0") or f"{text}.0" == wanted


def _values_of(name: str, values: Iterable[str]) -> str:
    listed = sorted(values)
    if not listed:
        return f"No row has a field {name}; `flipgate show` lists the fields."
    if squash(name.rpartition(".")[2]) in TEXT_NAMES:
        return f"The field {name} has other values."
    return f"The values of {name} are {some(listed, VALUES_LISTED)}."
