"""The kept output of an agent."""

import os
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curupira_sdk._agents import logs, notes
from curupira_sdk._base.clock import DAY, HOUR


def keep(*chunks):
    """Each is bytes for stdout, or a tuple of bytes for stderr."""
    log = logs.Log(notes.folder(), "pi")
    for chunk in chunks:
        log.write(*chunk, stderr=True) if isinstance(chunk, tuple) else log.write(chunk)
        assert os.path.getsize(log.path) <= 4 * 2**20
    log.close()
    return Path(log.path)


def test_a_log_is_private_and_names_its_format_and_agent():
    path = keep(b"one\n")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert path.name.endswith(".v1.pi.log")


def test_the_lines_of_the_two_streams_are_kept_apart():
    path = keep(b"a\nb", (b"x\ny",), b"c\nd")
    assert path.read_bytes() == b"a\nx\nbc\nd\ny"


@pytest.mark.parametrize("line", [b"%099d\n", b"%0100d"])
def test_a_long_output_keeps_its_beginning_and_its_end(line):
    whole = b"".join(line % number for number in range(100_000))
    kept = keep(*(whole[at : at + 2**16] for at in range(0, len(whole), 2**16))).read_bytes()
    beginning, end = kept.split(logs._GAP)
    assert whole.startswith(beginning[:-1]) and whole.endswith(end)
    assert min(len(beginning), len(end)) > 10**6
    if line.endswith(b"\n"):
        assert {len(part) for part in (beginning + end).splitlines()} == {99}


@settings(max_examples=60)
@given(st.lists(st.text("x\n", max_size=100).map(str.encode), max_size=40))
def test_however_output_comes_it_is_kept_whole_or_by_its_ends(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "LARGEST", 400)
        patch.setattr(logs, "_PART", 100)
        kept, whole = keep(*chunks).read_bytes(), b"".join(chunks)
    beginning, _, end = kept.partition(logs._GAP)
    assert len(kept) <= 400
    assert whole.startswith(beginning[:-1]) and whole.endswith(end)
    assert kept == whole if len(whole) <= 400 else len(end) >= 50


def test_a_log_that_cannot_be_begun_says_why():
    Path(notes.folder()).parent.touch()
    log = logs.Log(notes.folder(), "pi")
    log.write(b"lost\n")
    log.close()
    assert (log.path, "Not a directory" in log.trouble) == (None, True)


@pytest.mark.parametrize(
    ("sweeps", "stays"),
    [
        ([0, 6 * DAY, 6 * DAY + 2 * HOUR], True),
        ([0, 8 * DAY], True),
        ([0, 8 * DAY, 8 * DAY + 2 * HOUR], False),
        ([0, 900 * DAY, 900 * DAY + 60, 2 * HOUR, 4 * HOUR, 900 * DAY], True),  # a wrong clock
    ],
)
def test_a_log_goes_once_two_sweeps_find_it_a_week_old(monkeypatch, sweeps, stays):
    path = keep(b"one\n")
    for ahead in sweeps:
        monkeypatch.setattr(logs, "now", lambda ahead=ahead: time.time() + ahead)
        logs.sweep()
    assert path.exists() == stays
