"""Failing tests, from JUnit XML reports, as tasks."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated
from xml.etree import ElementTree

from curupira_sdk import Curupira, Poll
from curupira_sdk.framing import log

app = Curupira(name="example-failing-tests", version="1.0.0")

MOST_CHARACTERS = 20_000
GO_TEST = re.compile(r"(Test|Fuzz|Example|Benchmark)\w*(/|$)")
HEADING = re.compile(r"=== [A-Z]+ |--- FAIL: ")  # what Go prints around a test's own words


@dataclass
class Failure:
    suite: str
    name: str
    message: str
    details: str


# --8<-- [start:trigger]
# The message is no part of the key: it holds times and addresses that differ on every run.
@app.trigger(key=("suite", "name"), scope="reports", repeat_after=timedelta(days=1))
def failures(
    reports: Annotated[str, "A path or pattern, such as ~/ci/**/junit*.xml"], poll: Poll
) -> Iterator[Failure]:
    """Each failing test, and again after a day if a report still shows it."""
    pattern = os.path.expanduser(reports)
    paths = [pattern] if os.path.isfile(pattern) else sorted(glob.glob(pattern, recursive=True))
    if not paths:
        log(f"No report matches {pattern}.")
    for path in paths:
        try:
            yield from read_report(path)
        except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
            problem = f"{path} cannot be read as JUnit XML: {error}"
            if poll.preview:
                raise ValueError(problem) from None
            log(f"{problem}. It may be half written, and is left for the next round.")
            # --8<-- [end:trigger]


def read_report(path: str) -> Iterator[Failure]:
    root = ElementTree.parse(path).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # some tools add a namespace
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"its root is <{root.tag}>, not <testsuites> or <testsuite>")
    for suite in root.iter("testsuite"):
        yield from read_suite(suite, is_whole_file=suite is root)


def read_suite(suite: ElementTree.Element, is_whole_file: bool) -> Iterator[Failure]:
    failing: dict[tuple[str, str], list[ElementTree.Element]] = {}
    for case in suite.findall("testcase"):
        test = case.get("classname") or suite.get("name", ""), case.get("name", "")
        if faults := [part for part in case if part.tag in ("failure", "error")]:
            failing.setdefault(test, []).extend(faults)
        elif case.find("skipped") is None and (is_whole_file or GO_TEST.match(test[1])):
            # Gradle, which writes a file for each suite, and Go list each retry as a case.
            # Elsewhere, as in Jest, a name that comes twice is two tests.
            failing.pop(test, None)
    # In Go, a test fails whenever one of its subtests does.
    parents = {
        (group, name[: slash.start()])
        for group, name in failing
        if GO_TEST.match(name)
        for slash in re.finditer("/", name)
    }
    for (group, name), faults in failing.items():
        if (group, name) not in parents:
            details = "\n".join("".join(fault.itertext()).strip() for fault in faults)
            yield Failure(group, name, message_of(faults[0], name)[:1000], shorten(details))


def message_of(fault: ElementTree.Element, name: str) -> str:
    """Jest and PHPUnit give it only in the body, and Go's tools call every failure "Failed"."""
    message = fault.get("message", "")
    if message.strip() not in ("", "Failed"):
        return message
    lines = map(str.strip, "".join(fault.itertext()).splitlines())
    title = re.compile(
        rf"[\w\\]+::{re.escape(name.partition(' ')[0])}( |$)"
    )  # PHPUnit's first line
    told = (line for line in lines if line and not HEADING.match(line) and not title.match(line))
    return next(told, message)


def shorten(text: str) -> str:
    """The cause may be at either end of a stack trace."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


if __name__ == "__main__":
    app.run()
