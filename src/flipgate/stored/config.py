"""Reading flipgate.yml, with errors that name the line and the nearest known key."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any, get_args

import msgspec
import yaml

from flipgate.errors import ConfigError, InputError
from flipgate.phrases import clip
from flipgate.policy import Code, Level, MetricPolicy, Policy
from flipgate.reading import limits
from flipgate.reading.text import InputFile
from flipgate.reading.values import encodable

Keys = tuple[str, ...]

MOST_VALUES = 100_000
"""After aliases are expanded."""


def read_config(path: str | PathLike[str]) -> Policy:
    return _parse(fspath(path), None)


def parse_config(data: bytes, name: str) -> Policy:
    return _parse(name, data)


def policy_from(mapping: Mapping[str, Any], name: str = "config") -> Policy:
    return _Checker(name, {}).policy(mapping)


def _parse(name: str, data: bytes | None) -> Policy:
    try:
        text = InputFile(name, data=data).whole(limits.CONFIG_BYTES)
    except InputError as error:
        raise ConfigError(error.problem, fix=error.fix, path=error.path, line=error.line) from error
    document = _Document(name)
    try:
        settings = document.load(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = None if mark is None else mark.line + 1
        fix = "Indent with spaces, and put quotes around a value that starts with * or holds a colon."
        raise ConfigError(f"invalid YAML: {error.problem}", fix=fix, path=name, line=line) from error
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError("invalid YAML", fix="Check it for control characters and bad escapes.", path=name) from error
    return _Checker(name, document.lines).policy({} if settings is None else settings)


class _Document:
    """YAML as plain values, with the line of each key. Scalars follow YAML 1.2, so `no` and `007` stay text."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Keys, int] = {}
        self._values = 0

    def load(self, text: str) -> Any:
        depth = 0
        # The scanner slows down with depth, so depth is checked as it goes.
        for event in yaml.parse(text, Loader=yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise self._too_big()
        node = yaml.compose(text, Loader=yaml.SafeLoader)
        return None if node is None else self._value(node, (), 0)

    def _too_big(self) -> ConfigError:
        problem = f"the config has more than {MOST_VALUES:,} values or {limits.NESTING} levels, aliases included"
        return ConfigError(problem, fix="Write the settings out plainly.", path=self.name)

    def _value(self, node: yaml.Node, keys: Keys, depth: int) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > limits.NESTING:
            raise self._too_big()
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, keys, depth + 1) for item in node.value]
        text = encodable(node.value)
        return text if getattr(node, "style", None) else _scalar(text, keys)

    def _mapping(self, node: yaml.MappingNode, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise ConfigError("a key is not a name", fix="Write `key: value`.", path=self.name, line=line)
            key = encodable(key_node.value)
            if key in own:
                raise ConfigError(f"the key {clip(key)} appears twice", fix="Remove one.", path=self.name, line=line)
            if key == "<<" and not key_node.style and isinstance(value_node, yaml.MappingNode):
                merged |= self._value(value_node, keys, depth)
            else:
                self.lines[(*keys, key)] = line
                own[key] = self._value(value_node, (*keys, key), depth)
        return merged | own


def _scalar(text: str, keys: Keys) -> object:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if keys and keys[0] in ("select", "critical", "slice_by", "cluster_by", "id_field", "floor"):
        return text
    if text.lower() in ("true", "yes", "on", "false", "no", "off"):
        return text.lower() in ("true", "yes", "on")
    if re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text) else text


class _Checker:
    def __init__(self, name: str, lines: Mapping[Keys, int]) -> None:
        self.name = name
        self.lines = lines

    def policy(self, document: object) -> Policy:
        settings = self._settings(document, (), Policy.__struct_fields__)
        if "levels" in settings:
            settings["levels"] = self._settings(settings["levels"], ("levels",), get_args(Code))
            for code, level in settings["levels"].items():
                self._check(level, Level, ("levels", code))
        if "metrics" in settings:
            metrics = self._mapping(settings["metrics"], ("metrics",))
            settings["metrics"] = {name: self._metric(name, value) for name, value in metrics.items()}
        return Policy(**self._checked(settings, Policy, ()))

    def _metric(self, name: str, value: object) -> MetricPolicy:
        keys = ("metrics", name)
        settings = self._settings({} if value is None else value, keys, MetricPolicy.__struct_fields__)
        return MetricPolicy(**self._checked(settings, MetricPolicy, keys))

    def _error(self, keys: Keys, problem: str, fix: str) -> ConfigError:
        return ConfigError(problem, fix=fix, path=self.name, line=self.lines.get(keys))

    def _mapping(self, value: object, keys: Keys) -> dict[str, Any]:
        if isinstance(value, MetricPolicy):
            return msgspec.structs.asdict(value)
        if not isinstance(value, Mapping):
            what = ".".join(keys) or "the config"
            raise self._error(
                keys, f"{what} is not a set of keys", "Write `key: value` lines, with a space after the colon."
            )
        return {str(key): item for key, item in value.items()}

    def _settings(self, value: object, keys: Keys, known: Sequence[str]) -> dict[str, Any]:
        """The keys that are set. One with no value, as when all below it is commented out, takes its default."""
        settings = self._mapping(value, keys)
        for key in settings:
            if key not in known:
                near = difflib.get_close_matches(key.lower()[:100], known, n=1, cutoff=0)[0]
                inside = f" in {'.'.join(keys)}" if keys else ""
                fix = f"Did you mean {near}?"
                if difflib.SequenceMatcher(a=key.lower()[:100], b=near).ratio() < 0.6:
                    fix = f"The nearest is {near}; the keys are {', '.join(known)}."
                raise self._error((*keys, key), f"unknown key {clip(key)}{inside}", fix)
        return {key: item for key, item in settings.items() if item is not None}

    def _checked(self, settings: dict[str, Any], shape: type[msgspec.Struct], keys: Keys) -> dict[str, Any]:
        types = {field.name: field.type for field in msgspec.structs.fields(shape)}
        return {key: self._check(value, types[key], (*keys, key)) for key, value in settings.items()}

    def _check(self, value: object, shape: Any, keys: Keys) -> Any:
        name = ".".join(keys)
        if isinstance(value, float) and not math.isfinite(value):
            raise self._error(keys, f"{name} is not finite", "Write a plain number.")
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            shown = f"cannot be {clip(repr(value), 40)}" if isinstance(value, str | int | float) else "is wrong"
            choices = _choices(shape)
            fix = f"Use one of {', '.join(choices)}." if choices else f"{_in_words(str(error))}."
            if isinstance(value, str) and value.endswith("%"):
                fix = "Write a fraction: 2% is 0.02."
            raise self._error(keys, f"{name} {shown}", fix) from error


def _choices(shape: Any) -> list[str]:
    """The values of a Literal, wherever it is inside a type."""
    return [choice for arg in get_args(shape) for choice in ([arg] if isinstance(arg, str) else _choices(arg))]


def _in_words(message: str) -> str:
    words = {"float": "a number", "int": "a whole number", "str": "text", "bool": "true or false"}
    words |= {"array": "a list", "object": "a set of keys", "null": "nothing"}
    return re.sub(
        r"`([a-z |]+)`",
        lambda found: " or ".join(words.get(kind, kind) for kind in found[1].removesuffix(" | null").split(" | ")),
        message.partition(" - at ")[0],
    )
