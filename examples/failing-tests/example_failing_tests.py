"""Failing tests, from JUnit XML reports, as tasks."""

import glob
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated
from xml.etree.ElementTree import Element, ParseError, fromstring

from curupira_sdk import Curupira, Poll, RetryLater
from curupira_sdk.framing import log

app = Curupira(name="example-failing-tests", version="1.0.0")

MOST_CHARACTERS = 20_000
WRITING_SECONDS = 600  # a report that has not changed for this long is as whole as it will get
GO_TEST = re.compile(r"(Test|Fuzz|Example|Benchmark)\w*(/|$)")
HEADING = re.compile(r"=== [A-Z]+ |--- FAIL: |\(in test file ")  # Go's and bats's, before the cause
NODE = "test"  # the classname that Node gives every test
NODE_FAILED = re.compile(rb"<!-- fail [1-9]")  # in its totals
UNNAMED = (
    "Node counted a failure, but left it out of the report. It does so for a test that fails after "
    "its subtests have passed. Run the tests to find it."
)
NOT_RUN = ("Unable to find executable", "Required Files Missing")  # which CTest counts as failures
# XML forbids control characters, even as references. Node and bats write them all the same.
FORBIDDEN = re.compile(
    rb"(\x1b|&#0*27;|&#x0*1b;)\[[\d;?]*[a-z]|[\0-\x08\x0b\x0c\x0e-\x1f]"
    rb"|&#0*([0-8]|1[124-9]|2\d|3[01]);|&#x0*([0-8bcef]|1[\da-f]);",
    re.IGNORECASE,
)
COLOUR = re.compile(r"(\[NON-XML-CHAR-0x1B\]|#x1B)\[[\d;]*m")  # as CTest and pytest spell it


@dataclass
class Failure:
    suite: str
    name: str
    message: str
    details: str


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
    broken = []
    for path in paths:
        try:
            yield from read_report(path)
        except (ParseError, OSError, ValueError, LookupError) as error:
            problem = f"{path} cannot be read as JUnit XML: {error}"
            if poll.preview:
                raise ValueError(problem) from None
            if is_old(path):
                broken.append(problem)
            else:
                log(f"{problem}. It may be half written, and is left for the next round.")
    if broken:  # last, and with no wait, so that it holds up no other report
        raise RetryLater(0, f"{'; '.join(broken)}. Mend or delete it")


def is_old(path: str) -> bool:
    try:
        return time.time() - os.path.getmtime(path) > WRITING_SECONDS
    except OSError:  # a new run has deleted it
        return False


def parse(data: bytes) -> Element:
    try:
        root = fromstring(data)
    except ParseError:
        root = fromstring(FORBIDDEN.sub(b"", data))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # some tools add a namespace
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"its root is <{root.tag}>, not <testsuites> or <testsuite>")
    return root


def read_report(path: str) -> Iterator[Failure]:
    root = parse(data := Path(path).read_bytes())
    failing: dict[tuple[str, str, object], list[Element]] = {}
    for suites, case in cases_in(root, ()):
        test = identify(case, suites)
        if faults_of(case):
            failing.setdefault(test, []).append(case)
        elif case.find("skipped") is None and (root.tag == "testsuite" or GO_TEST.match(test[1])):
            # Gradle, which writes a file for each suite, and Go list each retry as a case.
            failing.pop(test, None)
    if not failing and NODE_FAILED.search(data):
        yield Failure(path, "(unnamed)", UNNAMED, "")
    # In Go, a test fails whenever one of its subtests does.
    parents = {
        (group, name[: slash.start()])
        for group, name, _ in failing
        if GO_TEST.match(name)
        for slash in re.finditer("/", name)
    }
    namesakes: Counter[tuple[str, str]] = Counter()
    for (group, name, _), cases in failing.items():
        if (group, name) not in parents:
            namesakes[group, name] += 1
            suite = group if (n := namesakes[group, name]) == 1 else f"{group} ({n})".lstrip()
            details = COLOUR.sub("", "\n".join(map(text_of, cases)))
            yield Failure(suite, name, message_of(cases[0], name)[:1000], shorten(details))


def cases_in(parent: Element, suites: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Element]]:
    """Each case, with the names of the suites around it. Node puts some in none."""
    if parent.tag == "testsuite":
        suites = (*suites, parent.get("name", ""))
    for child in parent:
        if child.tag == "testcase":
            yield suites, child
        else:
            yield from cases_in(child, suites)


def identify(case: Element, suites: tuple[str, ...]) -> tuple[str, str, object]:
    """Its suite, its name, and what tells it from another test that has both."""
    classname, name = case.get("classname", ""), case.get("name", "")
    if classname == NODE:
        return unquoted(" > ".join(suites)), unquoted(name), case
    if classname == name:  # Jest's, which does not say in which file a title is
        return classname, name, case
    return classname or "".join(suites[-1:]), name, suites


def unquoted(text: str) -> str:
    return text.replace("&quot;", '"')  # Node escapes an attribute's quotes twice


def faults_of(case: Element) -> list[Element]:
    if case.find("skipped[@type='todo']") is not None:  # Node runs it, and expects it to fail
        return []
    not_run = [part for part in case.findall("skipped") if part.get("message") in NOT_RUN]
    return [part for part in case if part.tag in ("failure", "error")] or not_run


def text_of(case: Element) -> str:
    """CTest leaves the failure empty, and has only what the test printed."""

    def joined(parts: list[Element]) -> str:
        return "\n".join("".join(part.itertext()).strip() for part in parts).strip()

    printed = [part for part in case if part.tag in ("system-out", "system-err")]
    return joined(faults_of(case)) or joined(printed)


def message_of(case: Element, name: str) -> str:
    """Jest and PHPUnit give it only in the body, and Go's tools call every failure "Failed"."""
    message = COLOUR.sub("", faults_of(case)[0].get("message", ""))
    if message.strip() not in ("", "Failed"):
        return unquoted(message) if case.get("classname") == NODE else message
    lines = map(str.strip, COLOUR.sub("", text_of(case)).splitlines())
    title = re.compile(rf"[\w\\]+::{re.escape(name.partition(' ')[0])}( |$)")  # PHPUnit's
    told = (line for line in lines if line and not HEADING.match(line) and not title.match(line))
    return next(told, message.strip() or "The report does not say why it failed.")


def shorten(text: str) -> str:
    """The cause may be at either end of a stack trace."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


if __name__ == "__main__":
    app.run()
