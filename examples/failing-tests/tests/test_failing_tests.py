import os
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


def test_a_report_that_stays_broken_is_named_by_status(tmp_path):
    (tmp_path / "a.xml").write_text(REPORT[:200], "utf-8")
    (tmp_path / "b.xml").write_text(REPORT, "utf-8")
    os.utime(tmp_path / "a.xml", (0, 0))
    host = FakeHost(app, state=tmp_path / "state")
    host.automation("mend", failures, reports=str(tmp_path / "*.xml"))
    assert len(host.run()) == 2
    command = [sys.executable, "-m", "curupira_sdk", "status"]
    env = os.environ | {"CURUPIRA_SDK_STATE": str(tmp_path / "state")}
    assert "a.xml" in subprocess.run(command, env=env, capture_output=True, text=True).stdout


REPORTS = Path(__file__).with_name("reports")
SILENT = "The report does not say why it failed."
REAL = {
    "node": [
        ("", "/shop/broken.test.mjs", "test failed"),
        ("database", "reads", "test did not finish before its parent and was cancelled"),
        ("", "rounds prices", "9 is not 10"),
        ("parser > input", "rejects bad input", "the parser accepted it"),
        ("uploader > input", "rejects bad input", "the uploader accepted it"),
        ("checkout", "pays", '"card" <declined>'),
        ("store", "saves", "first"),
        ("(2)", "rounds prices", "1.1 is not 1.2"),
    ],
    "node-parent": [(str(REPORTS / "node-parent.xml"), "(unnamed)", "Node counted a failure")],
    "jest": [
        (" adds", " adds", "Error: expect(received).toBe(expected)"),
        ("cart is empty", "cart is empty", "Error: expect(received).toBe(expected)"),
        ("adds (2)", " adds", "Error: no tax"),
        ("Test suite failed to run", "broken.test.js", "● Test suite failed to run"),
    ],
    "bats": [
        ("./data.bats", "rolls back", '`@test "rolls back" { echo "no backup"'),
        ("./deploy.bats", "rolls back", '`@test "rolls back" { printf'),
    ],
    "ctest": [
        ("totals", "totals", "totals.c:12: expected 10, got 9"),
        ("hangs", "hangs", SILENT),
        ("crashes", "crashes", SILENT),
        ("unbuilt", "unbuilt", "Unable to find executable"),
    ],
}
LAST_WORDS = {
    "node": "tax.test.mjs:2:37)\n}",
    "node-parent": "",
    "jest": "\"Cannot find module './missing' from 'broken.test.js'\"}",
    "bats": "failed\nthe old version is gone",
    "ctest": "Unable to find executable: ./missing",
}


@pytest.mark.parametrize("runner", REAL)
def test_what_a_real_runner_wrote(runner):
    host = FakeHost(app)
    host.automation("mend", failures, reports=REPORTS / f"{runner}.xml")
    found = [task.item for task in host.run()]
    assert [(one.suite, one.name) for one in found] == [one[:2] for one in REAL[runner]]
    for one, (_, _, message) in zip(found, REAL[runner], strict=True):
        assert one.message.startswith(message)
    assert found[-1].details.endswith(LAST_WORDS[runner])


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
        (ALONE, [case("a", '<skipped message="Required Files Missing"/>')], ["a"]),
        (ALONE, [case("a", '<skipped message="Fixture dependency failed"/>')], []),
        (ALONE, [case("a()", '<flakyFailure message="once"/>')], []),
        (TOGETHER, [case("TestA", FAILED), case("TestA")], []),
        (TOGETHER, [case("torn down", FAILED), case("torn down", "<error/>")], ["torn down"]),
        (ALONE, [case("a\x07b&#8;", FAILED)], ["ab"]),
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
