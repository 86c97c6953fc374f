"""What an author's type checker says of the API."""

import re
import subprocess
import sys

import pytest

from tests.support.tools import ROOT

SAMPLE = "tests/typing/api.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_it_rejects_exactly_the_marked_lines(checker):
    lines = (ROOT / SAMPLE).read_text().splitlines()
    marked = {number for number, line in enumerate(lines, 1) if line.endswith("# rejected")}
    argv = [sys.executable, "-m", *checker, SAMPLE]
    said = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True).stdout
    assert set(map(int, re.findall(r"api\.py:(\d+).*error", said))) == marked, said
