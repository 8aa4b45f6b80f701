"""JUnit XML as a stream of test cases, with entities refused and no text kept."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from flipgate.phrases import clip
from flipgate.reading import limits
from flipgate.reading.part import NotResults
from flipgate.reading.text import BLOCK_CHARACTERS, InputFile

OUTCOMES = ("failure", "error", "skipped")


@dataclass(slots=True)
class Element:
    """One `testcase`."""

    attributes: dict[str, str]
    suite: int
    line: int
    outcomes: dict[str, str] = field(default_factory=dict)
    """The message of each of `OUTCOMES` that it has."""
    properties: dict[str, str] = field(default_factory=dict)


class Report:
    """The parser calls `start` and `end`."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self.suites: list[dict[str, str]] = []
        """The attributes of each suite that has no suites inside it."""
        self.properties: dict[str, str] = {}
        self.found: Counter[str] = Counter()
        """How many there are of `testcase`, and of each of `OUTCOMES`."""
        self.by_pytest = False
        self._parser = DefusedXMLParser(target=self)
        self._depth = 0
        self._opened = 0
        self._leaf: dict[str, str] | None = None
        self._case: Element | None = None
        self._done: list[Element] = []

    def elements(self) -> Iterator[Element]:
        file = self.file
        try:
            with file.text() as stream, file.progress(file.size) as move_to:
                block = stream.read(BLOCK_CHARACTERS).lstrip()
                while block:
                    self._parser.feed(block)
                    yield from self._done
                    self._done.clear()
                    move_to(stream.buffer.tell())
                    block = stream.read(limits.MB)
            self._parser.close()
            yield from self._done
        except DefusedXmlException as error:
            fix = "A test report needs none: remove the DOCTYPE, or write the file again."
            raise file.error("the XML declares entities, which flipgate refuses", fix, self._line()) from error
        except ParseError as error:
            fix = "If it was cut short, let the tests finish and write it again."
            raise file.error(f"invalid XML: {ErrorString(error.code)}", fix, error.position[0]) from error

    def _line(self) -> int:
        return int(self._parser.parser.CurrentLineNumber)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        self._depth += 1
        if self._depth > limits.NESTING:
            problem = f"the XML is nested more than {limits.NESTING} deep"
            raise self.file.error(problem, "Check that it is the right file.", self._line())
        if self._depth == 1 and tag not in ("testsuites", "testsuite"):
            problem = f"this XML is no JUnit report: it starts with <{clip(tag, 30)}>, not <testsuites>"
            raise NotResults(problem, fix="Write one with `pytest --junitxml=results.xml`.", path=self.file.name)
        if tag in ("testcase", *OUTCOMES):
            self.found[tag] += 1
        elif tag in ("testsuites", "testsuite"):
            self.by_pytest |= attributes.get("name") in ("pytest", "pytest tests")
        if tag == "testsuite":
            self._opened += 1
            self._leaf = attributes
        elif tag == "testcase":
            self._case = Element(attributes, self._opened, self._line())
        elif tag == "property" and "name" in attributes:
            (self._case or self).properties[attributes["name"]] = attributes.get("value", "")
        elif tag in OUTCOMES and self._case:
            self._case.outcomes[tag] = attributes.get("message", "")[:100]

    def end(self, tag: str) -> None:
        tag = tag.rpartition("}")[2]
        self._depth -= 1
        if tag == "testsuite" and self._leaf is not None:
            self.suites.append(self._leaf)
            self._leaf = None
        elif tag == "testcase" and self._case:
            self._done.append(self._case)
            self._case = None
