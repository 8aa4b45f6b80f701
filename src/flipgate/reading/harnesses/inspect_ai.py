"""Inspect AI logs: `.eval` archives and `.json` documents."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from flipgate.phrases import clip, count
from flipgate.reading.harnesses.archive import Archive, open_archive
from flipgate.reading.harnesses.attempts import Attempt, Attempts, mapping, number
from flipgate.reading.json_text import shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.scores import to_score
from flipgate.reading.text import InputFile
from flipgate.reading.values import LENGTH_STOPS, dig, digest

_WHAT = "an Inspect log"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


class _Dataset(Struct):
    samples: int | None = None
    sample_ids: list[int | str] | None = None


class _Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None


class _Config(Struct):
    epochs: int | None = None


class _Eval(Struct):
    task: str = ""
    model: str | None = None
    dataset: _Dataset = field(default_factory=_Dataset)
    config: _Config = field(default_factory=_Config)
    scorers: list[_Scorer] | None = None
    model_roles: dict[str, Any] | None = None
    model_generate_config: Any = None


class _Total(Struct):
    name: str
    scorer: str = ""
    reducer: str | None = None
    metrics: dict[str, Any] = {}


class _Totals(Struct):
    total_samples: int | None = None
    scores: list[_Total] = []
    headline: Any = None
    early_stopping: Any = None


class _Header(Struct):
    eval: _Eval
    status: str = "started"
    plan: Any = None
    results: _Totals | None = None


class _Score(Struct):
    value: Any = None


class _Choice(Struct):
    message: Any = None
    stop_reason: str | None = None


class _Output(Struct):
    choices: list[_Choice] = []


class _Message(Struct):
    role: str = "user"
    content: Any = None


class _Event(Struct):
    event: Any = None
    cache: Any = None


class _Sample(Struct):
    id: int | str
    epoch: int = 1
    input: str | list[_Message] = ""
    target: str | list[str] = ""
    choices: list[str] | None = None
    output: _Output = field(default_factory=_Output)
    scores: dict[str, _Score] | None = None
    metadata: Any = None
    events: list[_Event] = []
    model_usage: dict[str, dict[str, Any]] = {}
    total_time: Any = None
    error: Any = None
    invalidation: Any = None


class _Reduced(_Score, kw_only=True):
    sample_id: int | str
    sample_metadata: Any = None


class _Reduction(Struct):
    scorer: str
    reducer: str | None = None
    samples: list[_Reduced] = []


def read_archive(file: InputFile, reading: Reading) -> Part:
    with open_archive(file) as archive:
        # A run that was killed has only the header that it started with.
        header = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
        if header is None:
            fix = "Unpack it; save a workbook as CSV."
            raise file.error("this is a zip archive, and not an Inspect log", fix)

        def reductions() -> Any:
            return archive.document("reductions.json") if "reductions.json" in archive.members else None

        return _Log(file, reading, archive.document(header)).read(_samples(archive), reductions)


def _samples(archive: Archive) -> Iterator[Any]:
    """The full samples, since the summaries shorten inputs and have neither stop reasons nor cache hits."""
    names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
    with archive.file.progress(len(names)) as move_to:
        for done, name in enumerate(names, 1):
            yield archive.document(name)
            move_to(done)


def read_document(file: InputFile, reading: Reading, log: dict[str, Any]) -> Part:
    samples = shaped(log.get("samples") or [], list[Any], file, _WHAT)
    reductions = log.get("reductions") or mapping(log.get("results")).get("sample_reductions")
    return _Log(file, reading, log).read(samples, lambda: reductions)


class _Log:
    def __init__(self, file: InputFile, reading: Reading, header: Any) -> None:
        self.file = file
        self.header = shaped(header, _Header, file, _WHAT)
        self.spec = self.header.eval
        self.attempts = Attempts(file, reading, "inspect", selector="sample_id", basis="input and expected answer")
        self.group = (("task", self.spec.task),)
        self.facts = {"model": self.spec.model}
        self.names: dict[tuple[str, str], str] = {}
        """The metric for each scorer and key."""
        self.readable: set[str] = set()
        self.unreadable: Counter[str] = Counter()

    def read(self, samples: Iterable[Any], reductions: Callable[[], Any]) -> Part:
        attempts, totals = self.attempts, self.header.results or _Totals()
        if self.header.status != "success":
            attempts.part.gaps.append(f"The log's status is {clip(self.header.status, 20)}, not success.")
        found = 0
        for record in samples:
            attempts.add(self._attempt(shaped(record, _Sample, self.file, _WHAT), record))
            found += 1
        if not found:
            self._read_reductions(shaped(reductions() or [], list[_Reduction], self.file, _WHAT))
        elif not totals.early_stopping:
            planned = len(self.spec.dataset.sample_ids or ()) * (self.spec.config.epochs or 1)
            attempts.expect(totals.total_samples or planned, found, "samples")
        self._settle_unreadable()
        self._note_setup()
        if not self.names:
            if found and not all(attempts.error):
                fix = "Give the task a scorer, or score the log with `inspect score`."
                raise self.file.error("no sample of this Inspect log has a score", fix)
            attempts.declare(scorer.name for scorer in self.spec.scorers or ())
        return attempts.finish(order=self._read_totals(totals))

    def _is_position(self, id: int | str) -> bool:
        """A dataset without ids is numbered from 1."""
        return isinstance(id, int) and 1 <= id <= (self.spec.dataset.samples or id)

    def _attempt(self, sample: _Sample, record: dict[str, Any]) -> Attempt:
        error = sample.error is not None or sample.invalidation is not None
        choices = sample.output.choices
        given = _question(sample.input)
        tokens = [number(usage.get("total_tokens")) for usage in sample.model_usage.values()]
        return Attempt(
            id=str(sample.id),
            scores={} if error else self._scores({name: s.value for name, s in (sample.scores or {}).items()}),
            costs={"total_time": sample.total_time, "total_tokens": sum(tokens) if tokens else None},
            positional=self._is_position(sample.id),
            run=str(sample.epoch),
            group=self.group,
            content=digest(given, _targets(sample), sorted(sample.choices) if sample.choices else None),
            input=given,
            output=_text(mapping(choices[0].message).get("content")) if choices else None,
            error=error,
            truncated=any(choice.stop_reason in LENGTH_STOPS for choice in choices),
            cached=any(event.event == "model" and event.cache == "read" for event in sample.events),
            selector=sample.id,
            metadata=mapping(sample.metadata),
            records=(record, self.facts),
        )

    def _scores(self, values: dict[str, Any]) -> dict[str, float]:
        """A scorer that gives a dictionary has a metric for each key, named as Inspect names it unless that clashes."""
        entries = [
            (scorer, key, item)
            for scorer, value in values.items()
            for key, item in (value.items() if isinstance(value, dict) else [(scorer, value)])
        ]
        uses = Counter(key for _, key, _ in entries)
        scores = {}
        for scorer, key, value in entries:
            name = self.names.setdefault((scorer, key), key if uses[key] == 1 or key == scorer else f"{scorer}.{key}")
            score = _GRADES[value] if isinstance(value, str) and value in _GRADES else to_score(value)
            if score is None:
                self.unreadable[name] += 1
            elif not math.isnan(score):
                self.readable.add(name)
            scores[name] = math.nan if score is None else score
        return scores

    def _settle_unreadable(self) -> None:
        for name, times in sorted(self.unreadable.items()):
            if name in self.readable:
                what = f"{count(times, 'value')} that Inspect counts as 0 and flipgate as unscored"
                self.attempts.part.notes.append(f"{clip(name)} has {what}: neither a number nor a grade.")
            else:
                self.attempts.drop(name)
                self.attempts.part.notes.append(f"{clip(name)} was not read, as it has neither numbers nor grades.")

    def _read_reductions(self, reductions: list[_Reduction]) -> None:
        """With sample logging off, a log still has one value for each case."""
        values: dict[int | str, dict[str, Any]] = {id: {} for id in self.spec.dataset.sample_ids or ()}
        metadata = {}
        for reduction in sorted(reductions, key=lambda reduction: reduction.reducer not in (None, "mean")):
            for sample in reduction.samples:
                values.setdefault(sample.sample_id, {}).setdefault(reduction.scorer, sample.value)
                metadata[sample.sample_id] = mapping(sample.sample_metadata)
        if not metadata:
            if self.attempts.part.gaps:
                return
            fix = "Run the eval without --no-log-samples, and name the whole log, not its header."
            raise NotResults("this Inspect log has totals and no samples", fix=fix, path=self.file.name)
        for id, own in values.items():
            attempt = Attempt(str(id), self._scores(own), group=self.group, error=not own, selector=id)
            attempt.metadata, attempt.records = metadata.get(id, {}), (self.facts,)
            self.attempts.add(attempt)
        self.attempts.part.notes.append(
            "The log has no samples, so each case has one value for all its epochs, and neither edits nor a reorder "
            "can be seen. Run without --no-log-samples."
        )

    def _note_setup(self) -> None:
        spec = self.spec
        budget = dig(self.header.plan, "config.max_tokens") or dig(spec.model_generate_config, "max_tokens")
        self.attempts.note_setup(model=spec.model, max_tokens=budget)
        judges = [(spec.model_roles or {}).get("grader"), *(dig(s.options, "model") for s in spec.scorers or ())]
        for judge in judges:
            self.attempts.note_setup(judge=judge.get("model") if isinstance(judge, dict) else judge)

    def _read_totals(self, totals: _Totals) -> list[str]:
        """Note the stated means, and give the metrics in the log's order, its headline first."""
        order = [self.names.get((total.scorer, total.name), total.name) for total in totals.scores]
        for name, total in zip(order, totals.scores, strict=True):
            mean = number(dig(total.metrics, "accuracy.value" if "accuracy" in total.metrics else "mean.value"))
            if not math.isnan(mean) and (total.reducer in (None, "mean") or name not in self.attempts.stated):
                self.attempts.stated[name] = mean
        headline = (str(dig(totals.headline, "scorer")), str(dig(totals.headline, "score")))
        return [self.names.get(headline, ""), *order, *self.names.values()]


def _text(content: object) -> object:
    """A message's text and media, without the reasoning that led to it."""
    if not isinstance(content, list):
        return content
    parts = [mapping(part) for part in content]
    return "\n".join(str(part.get(str(part.get("type")), "")) for part in parts if part.get("type") != "reasoning")


def _question(given: str | list[_Message]) -> str:
    """System messages are left out: they are the prompt under test, and not the case."""
    if isinstance(given, str):
        return given
    messages = [message for message in given if message.role != "system"] or given
    return "\n\n".join(str(_text(message.content)) for message in messages)


def _targets(sample: _Sample) -> list[str] | None:
    """A letter stands for its choice, since choices may be shuffled for each run."""
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    by_letter = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", sample.choices or (), strict=False))
    return sorted(by_letter.get(target, target) for target in targets if target) or None
