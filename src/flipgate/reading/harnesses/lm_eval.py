"""lm-evaluation-harness: a samples file for each task, and beside them one results file with the totals."""

import glob
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from flipgate.phrases import some
from flipgate.reading.harnesses.attempts import Attempt, Attempts, mapping, number
from flipgate.reading.json_text import Rows, parse, shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.plain import names
from flipgate.reading.scores import to_score
from flipgate.reading.text import InputFile
from flipgate.reading.values import TEXT_NAMES, counts_up, dig, digest, label, squash

_FORMAT = "lm-eval"
_SAMPLES = re.compile(r"samples_(.+?)(?:_([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9.-]+))?\.jsonl?", re.IGNORECASE)
_NOT_METRICS = frozenset(("target", "arguments", "resps", "doc_hash", "prompt_hash", "target_hash"))
_PER_UNIT = ("word_perplexity", "byte_perplexity", "bits_per_byte")
"""A row has the log-likelihood and the number of words or bytes."""
_LOWER = frozenset((*_PER_UNIT, "ter", "brier_score", "wer", "cer"))


class _Row(Struct):
    doc_id: int
    doc: Any
    filtered_resps: Any
    resps: Any = None
    arguments: Any = None
    filter: str = "none"
    metrics: list[str] | None = None
    doc_hash: str | None = None


class _Size(Struct):
    effective: int | None = None


class _Totals(Struct):
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, dict[str, Any]] = {}
    sizes: dict[str, _Size] = field(name="n-samples", default={})
    higher_is_better: dict[str, dict[str, Any]] = {}
    model_name: Any = None
    config: Any = None


def read_document(file: InputFile, reading: Reading, document: dict[str, Any]) -> Part:
    """The results file holds no cases, but it knows which tasks ran."""
    totals = shaped(document, _Totals, file, "lm-eval's results")
    stamp = file.path.stem.removeprefix("results_")
    beside = file.path.parent.glob(f"samples_*_{glob.escape(stamp)}.jsonl")
    logged = {found[1] for path in beside if (found := _SAMPLES.fullmatch(path.name))}
    if not logged:
        fix = "Run lm_eval with --log_samples --output_path FOLDER, and name that folder."
        raise NotResults("these lm-eval results are totals, with no samples files beside them", fix=fix, path=file.name)
    part = Part(file.name, _FORMAT, instead="This file has only the totals: name its folder, or a samples file.")
    wanted = reading.options.select.get("task")
    if missing := sorted(task for task in totals.configs if task not in logged and wanted in (None, task)):
        part.gaps.append(f"It lists tasks that have no samples file: {some(missing)}.")
    return part


def read_lines(file: InputFile, reading: Reading, rows: Rows) -> Part:
    named = _SAMPLES.fullmatch(file.path.name)
    task = named[1] if named else ""
    totals = _totals_beside(file.path, named[2]) if named and named[2] else _Totals()
    samples = _Samples(file, reading, task, totals)
    for line, record in rows:
        samples.add(shaped(record, _Row, file, "an lm-eval sample", line), record, line)
    return samples.finish()


def _totals_beside(samples: Path, stamp: str) -> _Totals:
    path = samples.with_name(f"results_{stamp}.json")
    if not path.is_file():
        return _Totals()
    file = InputFile(str(path))
    return shaped(parse(file, file.whole()), _Totals, file, "lm-eval's results")


class _Samples:
    """A document has a row for each filter. They are one attempt, with a metric for each."""

    def __init__(self, file: InputFile, reading: Reading, task: str, totals: _Totals) -> None:
        self.attempts = Attempts(file, reading, _FORMAT, selector="doc_id", basis="document")
        self.task = task
        self.totals = totals
        self.rows: dict[int, int | None] = {}
        self.filters: Counter[str] = Counter()
        self.metrics: dict[str, tuple[str, str]] = {}
        """By name, the harness's metric and filter."""
        self.unreadable: set[str] = set()
        self.id_key: str | None = None
        self.own_ids = 0

    def add(self, sample: _Row, record: dict[str, Any], line: int) -> None:
        self.filters[sample.filter] += 1
        metrics = sample.metrics
        if metrics is None:
            metrics = [key for key in record if key not in _NOT_METRICS and key not in _Row.__struct_fields__]
        values = {metric: record.pop(metric) for metric in metrics if metric in record}
        if sample.doc_id not in self.rows:
            self.rows[sample.doc_id] = self._add_document(sample, record, line)
        if (row := self.rows[sample.doc_id]) is None:
            return
        for metric, value in values.items():
            if (score := _score(metric, value)) is None:
                self.unreadable.add(metric)
                continue
            name = self._name(metric, sample.filter)
            if self.attempts.score(row, name) is not None:
                fix = "Keep each task and each run in the file that lm_eval wrote for it."
                raise self.attempts.file.error(
                    f"doc_id {sample.doc_id} appears twice with one filter", fix, line or None
                )
            self.attempts.set_score(row, name, score)

    def _name(self, metric: str, filter: str) -> str:
        """`acc,none` is what lm-eval calls it, but a user who asks for `acc` means that."""
        plain = filter == "none" and metric in self.attempts.reading.options.metrics
        name = metric if plain else f"{metric},{filter}"
        self.metrics.setdefault(name, (metric, filter))
        return name

    def _add_document(self, sample: _Row, record: dict[str, Any], line: int) -> int | None:
        doc = mapping(sample.doc)
        if not self.rows:
            keys = {squash(key): key for key in doc}
            self.id_key = next((keys[key] for key in names.ID if key.endswith("id") and key in keys), None)
        options = self.attempts.reading.options
        hidden = (
            {key for key in doc if key == self.id_key or squash(key) in TEXT_NAMES} if options.fields is None else ()
        )
        row = self.attempts.add(
            Attempt(
                id=str(sample.doc_id),
                positional=True,
                group=(("task", self.task),) if self.task else (),
                content=digest(sample.doc_hash or sample.doc),
                input=(dig(sample.arguments, "gen_args_0.arg_0") or sample.doc) if options.text else None,
                output=_answer(sample.resps or sample.filtered_resps),
                selector=sample.doc_id,
                metadata={key: value for key, value in doc.items() if key not in hidden} if hidden else doc,
                records=(doc, record, {"model": self.totals.model_name}),
                line=line,
            )
        )
        if row is not None and not options.id_field and (own := label(doc.get(self.id_key or ""))):
            self.attempts.ids[row] = own
            self.own_ids += 1
        return row

    def finish(self) -> Part:
        attempts, totals, task = self.attempts, self.totals, self.task
        if attempts.ids and not self.metrics and not attempts.reading.options.metrics:
            fix = "Add a metric that scores each document, such as acc or exact_match, and run without --predict_only."
            raise attempts.file.error("no metric of this task has a score for each document", fix)
        if unread := sorted(self.unreadable - {metric for metric, _ in self.metrics.values()}):
            attempts.part.notes.append(f"Not read, as they are computed over all documents at once: {some(unread)}.")
        size = totals.sizes.get(task, _Size()).effective
        attempts.expect(size, len(self.rows), "documents in its results file")
        for filter, rows in sorted(self.filters.items()):
            attempts.expect(len(self.rows), rows, f"documents for the filter {filter}")
        self.rows.clear()
        self._use_own_ids()
        for name, (metric, filter) in self.metrics.items():
            self._describe(name, metric, filter)
        budget = dig(totals.config, "gen_kwargs.max_gen_toks")
        budget = budget or dig(totals.configs.get(task), "generation_kwargs.max_gen_toks")
        attempts.note_setup(model=totals.model_name, max_tokens=budget)
        if dig(totals.config, "use_cache"):
            attempts.part.notes.append("The run used --use_cache, so its answers may be replays.")
        return attempts.finish(order=[*totals.results.get(task, {}), *self.metrics])

    def _use_own_ids(self) -> None:
        """An id inside the documents beats their position, if each has one of its own."""
        attempts = self.attempts
        if not self.own_ids:
            return
        if not self.own_ids == len(attempts.ids) == len(set(attempts.ids)):
            attempts.ids[:] = map(str, attempts.selectors)
        elif not counts_up(attempts.ids):
            attempts.positional = bytearray(self.own_ids)

    def _describe(self, name: str, metric: str, filter: str) -> None:
        if metric == "perplexity":
            # Its total is lower-is-better, but a row has the log-likelihood.
            return
        higher = self.totals.higher_is_better.get(self.task, {}).get(metric, metric not in _LOWER)
        self.attempts.directions[name] = "lower" if higher is False else "higher"
        if not math.isnan(stated := number(self.totals.results.get(self.task, {}).get(f"{metric},{filter}"))):
            self.attempts.stated[name] = stated


def _score(metric: str, value: object) -> float | None:
    if not isinstance(value, list):
        return to_score(value)
    if value and all(isinstance(item, bool) for item in value):
        return sum(value) / len(value)
    if metric not in _PER_UNIT or len(value) != 2 or not number(value[1]) >= 1:
        return None
    nats = -number(value[0]) / number(value[1])
    return number(nats / math.log(2) if metric == "bits_per_byte" else math.exp(min(nats, 200)))


def _answer(responses: object) -> object:
    while isinstance(responses, list) and len(responses) == 1:
        responses = responses[0]
    return responses
