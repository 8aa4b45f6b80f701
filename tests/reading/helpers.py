import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pytest

import flipgate
from flipgate.errors import FlipgateError
from flipgate.reading.archive import Archive
from flipgate.reading.text import InputFile

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


def write(name, content):
    """Bytes and text as they are, and anything else as JSON, or as JSON Lines where the name says so."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, bytes | str):
        content = "".join(json.dumps(row) + "\n" for row in content) if path.suffix == ".jsonl" else json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load(name):
    """A fixture's JSON, to edit."""
    text = (FIXTURES / name).read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()] if str(name).endswith(".jsonl") else json.loads(text)


def members(name):
    file = InputFile(str(FIXTURES / name))
    with file.binary() as stream:
        archive = Archive(file, stream)
        return {member: archive.document(member) for member in archive.names}


def write_zip(name, documents):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, document in documents.items():
            archive.writestr(member, document if isinstance(document, bytes) else json.dumps(document))
    return Path(name)


def attempts(results, metric=None):
    """Each case's scores in the order of the runs, with None for an unscored attempt."""
    scores = results.metrics[metric or next(iter(results.metrics))]
    found = {}
    for row in np.flatnonzero(scores.applies):
        value = float(scores.values[row])
        found.setdefault(results.ids[results.case[row]], []).append(None if math.isnan(value) else value)
    return found


def scores(source, metric=None, **options):
    """Each case's only score."""
    return {id: value for id, (value,) in attempts(flipgate.read(source, **options), metric).items()}


def flagged(results, flag):
    return sorted({results.ids[case] for case in results.case[getattr(results, flag)]})


def codes(report, level=None):
    return {finding.code for finding in report.findings if level in (None, finding.level)}


def moves(report):
    metric = report.metrics[0]
    return metric.paired, metric.worse, metric.better


def refusal(*sources, **options):
    """The error that reading one source, or comparing two, ends in."""
    with pytest.raises(FlipgateError) as caught:
        (flipgate.read if len(sources) == 1 else flipgate.compare)(*sources, **options)
    assert caught.value.fix
    return caught.value


def openai_log(samples, system="Answer with a number.", final=True):
    """A log as oaieval writes it, of (question, expected answer, given answer) triples."""
    config = {"eval_spec": {"cls": "evals.elsuite.basic.match:Match"}, "max_samples": None}
    lines = [{"spec": {"completion_fns": ["model-a"], "base_eval": "sums", "run_config": config}}]
    if final:
        lines.append({"final_report": {"accuracy": sum(want == got for _, want, got in samples) / len(samples)}})
    events = []
    for place, (question, _, got) in enumerate(samples):
        prompt = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        events.append((place, "sampling", {"prompt": prompt, "sampled": [got]}))
    events += [
        (place, "match", {"correct": want == got, "expected": want}) for place, (_, want, got) in enumerate(samples)
    ]
    return lines + [
        {"run_id": "r", "event_id": number, "sample_id": f"sums.dev.{place}", "type": kind, "data": data}
        for number, (place, kind, data) in enumerate(events)
    ]


def swe_bench_report(resolved, unresolved=(), empty_patch=(), error=(), infra_failure=()):
    lists = {"resolved": resolved, "unresolved": unresolved, "empty_patch": empty_patch, "error": error}
    lists["submitted"] = [id for ids in lists.values() for id in ids]
    report = {"schema_version": 2, "total_instances": 300, "incomplete_ids": ["acme__app-999"]}
    for name, ids in (*lists.items(), ("infra_failure", infra_failure)):
        report |= {f"{name}_ids": list(ids), f"{name}_instances": len(ids)}
    return report
