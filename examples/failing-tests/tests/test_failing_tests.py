import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from example_failing_tests import Failure, app, failures

from curupira_sdk.testing import FakeHost, HostError

REPORT = Path(__file__).with_name("report.xml").read_text(encoding="utf-8")
FAILURES = [
    Failure("tests.test_cart", "test_preço", "assert 9 == 10", "test_cart.py:12: AssertionError"),
    Failure("nested", "connects", "refused <5432>", "refused <5432>"),
]


@pytest.fixture
def host(tmp_path):
    host = FakeHost(app)
    host.automation("mend", failures, reports=str(tmp_path / "*.xml"))
    return host


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_each_failure_runs_once_a_day(host, tmp_path, encoding):
    for name in ("first.xml", "second.xml"):
        (tmp_path / name).write_text(REPORT.replace("utf-8", encoding), encoding, newline="\r\n")
    assert [task.item for task in host.run()] == FAILURES
    assert host.run() == []
    host.advance(timedelta(days=1))
    assert len(host.run()) == 2


def test_a_half_written_report_holds_up_no_other(host, tmp_path):
    (tmp_path / "a.xml").write_text(REPORT[:200], "utf-8")
    (tmp_path / "b.xml").write_text(REPORT, "utf-8")
    with pytest.raises(HostError, match=r"a\.xml cannot be read"):
        host.dry_run()
    assert len(host.run()) == 2


def test_a_huge_failure_from_pytest_itself_fits_in_a_prompt(host, tmp_path):
    (tmp_path / "test_big.py").write_text("def test_big():\n    raise ValueError('x' * 200_000)")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "test_big.py"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert [task.item.name for task in host.run()] == ["test_big"]


def case(name, inside=""):
    return f'<testcase classname="shop" name="{name}">{inside}</testcase>'


FAILED = '<failure message="Failed">no</failure>'
ALONE = "<testsuite>{}</testsuite>"  # as Gradle writes it
TOGETHER = f"<testsuites>{ALONE}</testsuites>"


@pytest.mark.parametrize(
    ("layout", "cases", "expected"),
    [
        (ALONE, [case("a()", FAILED), case("b()", FAILED), case("a()")], ["b()"]),
        (ALONE, [case("a()"), case("a()", FAILED), case("a()", FAILED)], ["a()"]),
        (ALONE, [case("a()", FAILED), case("a()", "<skipped/>")], ["a()"]),
        (ALONE, [case("a()", '<flakyFailure message="once"/>')], []),
        (TOGETHER, [case("TestA", FAILED), case("TestA")], []),
        (TOGETHER, [case("same title", FAILED), case("same title")], ["same title"]),
        (
            TOGETHER,
            [case(name, FAILED) for name in ("TestA", "TestA/b", "TestA/b/c", "TestAB")],
            ["TestA/b/c", "TestAB"],
        ),
        (TOGETHER, [case("TestA", FAILED), case("TestA/b")], ["TestA"]),
        (TOGETHER, [case("GET /a", FAILED), case("GET /a/b", FAILED)], ["GET /a", "GET /a/b"]),
    ],
)
def test_only_what_needs_mending_is_a_task(host, tmp_path, layout, cases, expected):
    (tmp_path / "report.xml").write_text(layout.format("".join(cases)), "utf-8")
    assert [task.item.name for task in host.dry_run()] == expected


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("adds", "<failure>9 is not 10\n\n    at cart.test.js:1:30</failure>"),
        ("testSum", "<failure>Shop\\CartTest::testSum\n9 is not 10\n\nCart.php:9</failure>"),
        (
            "testSum with data set #3",
            "<error>Cart::testSum with data set #3 (9)\n9 is not 10</error>",
        ),
        ("TestSum", '<failure message="Failed">=== RUN   TestSum\n    9 is not 10\n</failure>'),
    ],
)
def test_a_message_that_is_only_in_the_body_is_found(host, tmp_path, name, fault):
    (tmp_path / "report.xml").write_text(TOGETHER.format(case(name, fault)), "utf-8")
    assert [task.item.message for task in host.dry_run()] == ["9 is not 10"]
