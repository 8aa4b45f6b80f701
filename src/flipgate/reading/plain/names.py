"""What a column is for, going by its name. Names are listed squashed, the most telling first."""

import re
from functools import lru_cache
from typing import Literal

from flipgate.reading.values import TEXT_NAMES, squash

ID = (
    *("caseid", "id", "testid", "testcaseid", "sampleid", "exampleid", "questionid", "instanceid", "problemid"),
    *("itemid", "docid", "taskid", "qid", "uid", "case", "casename", "testcase", "testname", "test", "name", "key"),
)
RUN = (
    *("run", "repeat", "epoch", "trial", "rep", "repetition", "replicate", "attempt", "iteration", "runindex"),
    *("runidx", "runnumber", "repeatindex", "sampleindex", "sampleidx", "runid", "seed"),
)
SCORE = (
    *("score", "passed", "pass", "passfail", "correct", "iscorrect", "success", "resolved", "acc", "accuracy"),
    *("exactmatch", "reward"),
)
LAST_RESORT = ("value", "result", "outcome", "verdict", "status", "grade", "ok")
"""Scores only where nothing else is: beside a `score`, a `result` may well be the model's answer."""
LOWER_IS_BETTER = (
    *("failed", "fail", "failure", "incorrect", "wrong", "hallucinated", "toxic", "harmful", "unsafe", "jailbroken"),
    *("leaked", "timedout", "haserror"),
)
METRIC = ("metric", "metricname", "scorer", "evaluator")
ERROR = ("error", "errored", "iserror", "errormessage", "exception")
SKIPPED = ("skipped", "skip")
TRUNCATED = ("truncated", "istruncated")
STOP = ("finishreason", "stopreason")
CACHED = ("cached", "cachehit", "fromcache", "iscached")
SETUP = {
    "model": ("model", "modelname", "modelid"),
    "judge": ("judge", "judgemodel", "grader", "gradermodel"),
    "max_tokens": ("maxtokens", "maxoutputtokens", "maxcompletiontokens", "maxnewtokens"),
}
SCORE_OBJECTS = ("scores", "metrics", "score", "grades", "evals")
METADATA_OBJECTS = ("metadata", "meta")

RESERVED = frozenset((*RUN, *METRIC, *ERROR, *SKIPPED, *TRUNCATED, *STOP, *CACHED)).union(*SETUP.values())
"""Columns that say something about an attempt other than its score."""

_SCORE_WORDS = frozenset(
    """score passed pass correct correctness success acc accuracy match em f1 precision recall bleu rouge reward
    similarity faithfulness relevance relevancy helpfulness groundedness coherence quality rating""".split()  # noqa: SIM905
)
_COST_WORDS = frozenset(
    """time latency duration elapsed runtime seconds secs sec ms millis ttft cost usd price spend tokens token
    usage calls turns steps retries took tok word length len chars words""".split()  # noqa: SIM905
)
_BOOKKEEPING_WORDS = frozenset(
    """id uuid idx index position order row line unnamed seed timestamp ts date created started finished start end
    year version temperature temp threshold weight shard fold split batch worker pid epoch step attempt attempts
    level difficulty priority tier category group cluster slice bucket label class expected target gold answer
    prediction predicted pred reason reasoning explanation comment note notes name type max min limit code build commit
    pr ticket issue job port page lang language locale country region""".split()  # noqa: SIM905
)
_BOOKKEEPING_STARTS = frozenset(("start", "end", "max", "min", "expected", "http"))
_BOOKKEEPING = frozenset(("n", "k", "i", "no", "nr", "num", "number", "topp", "topk", "sample", "critical", "flaky"))

Kind = Literal["score", "likely", "cost", "other", "never"]
"""A `score` has to be readable. A `likely` one is a metric even if it is all null; `other` has to be numeric."""


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    """What a column with this name, as it is spelled in the file, can be."""
    parent, _, leaf = name.rpartition(".")
    if not parent or leaf[:1].isdigit():
        parent, leaf = "", name
    key = squash(leaf)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", leaf).lower()) or ["index"]
    container = squash(name.partition(".")[0]) if parent else ""
    if container in METADATA_OBJECTS or key in RESERVED or key in TEXT_NAMES or key in _BOOKKEEPING:
        return "never"
    if key in SCORE or (words[-1] == "score" and words[0] not in ("max", "min", "expected")):
        return "score"
    if words[-1] in _BOOKKEEPING_WORDS or words[-1] == "at" or words[0] in _BOOKKEEPING_STARTS:
        return "never"
    if _SCORE_WORDS.isdisjoint(words) and not _COST_WORDS.isdisjoint(words):
        return "cost"
    if container in SCORE_OBJECTS or (not parent and not _SCORE_WORDS.isdisjoint(words)):
        return "likely"
    return "never" if parent or key in LAST_RESORT or key in ID else "other"


def metric_name(name: str) -> str:
    """`scores.Tone` is `Tone`. A column's own letter case does not count."""
    container, dot, rest = name.partition(".")
    return rest if dot and squash(container) in SCORE_OBJECTS else name.lower()


def field_name(name: str) -> str:
    container, dot, rest = name.partition(".")
    return (rest if dot and squash(container) in METADATA_OBJECTS else name).lower()


def aliases(name: str) -> set[str]:
    """The squashed names by which a user may mean this column."""
    return {squash(name), squash(metric_name(name)), squash(field_name(name))}


def rank(metric: str) -> tuple[int, str]:
    """Which metric is the headline, whatever the order of the columns."""
    key = squash(metric)
    return SCORE.index(key) if key in SCORE else len(SCORE), metric
