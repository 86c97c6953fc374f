"""Cut, huge and odd lines cost only the facts that they concern."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curupira_sdk._agents.readers.reader import Reader

from .recordings import NAMES, Recording, recording

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
runs = st.sampled_from(NAMES).map(recording)
ODD_LINES = [b"", b"\xff\0", b"[]", b"null", b'{"type":', b'{"type":[]}', b'{"a":' * 100_000]
ODD_VALUES = [None, True, -1, 10**400, float("nan"), "", "\ud800\0", [], [None], {}, {"type": {}}]


def said(text):
    return json.dumps({"type": "text", "part": {"text": text}}).encode()


def places(value):
    """Each container in the value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def assert_sound(report):
    json.dumps(report, allow_nan=False, ensure_ascii=False).encode()
    assert report["failed"] or not report["refused"]
    assert report["reason"] or not report["failed"]
    assert min(report["cost"] or 0, report["tokens"] or 0) >= 0
    assert "\0" not in f"{report['summary']}{report['reason']}"


@seeded
@given(runs, st.integers(1, 700), st.sampled_from([b"\n", b"\r\n"]))
def test_chunks_and_line_ends_make_no_difference(run, size, end):
    reader = Reader(run.agent, run.arguments)
    for stream, stderr in ((run.stdout, False), (run.stderr, True)):
        data = stream.rstrip().replace(b"\n", end)
        for start in range(0, len(data), size):
            reader.feed(data[start : start + size], stderr=stderr)
    assert reader.report(run.exit_code) == run.report()


@seeded
@given(runs, st.data())
def test_an_odd_line_changes_nothing(run, data):
    lines = run.stdout.split(b"\n")
    cut = data.draw(st.sampled_from(lines)).rstrip()[: -data.draw(st.integers(1, 300))]
    odd = data.draw(st.sampled_from([cut, *ODD_LINES]))
    lines.insert(data.draw(st.integers(0, len(lines))), odd)
    got = run._replace(stdout=b"\n".join(lines)).report()
    assert got | {"unread": 0} == run.report()


@seeded
@given(runs.filter(lambda run: run.stdout), st.data())
def test_odd_members_and_a_cut_end_leave_a_sound_report(run, data):
    events = [json.loads(line) for line in run.stdout.splitlines()]
    for container, key in data.draw(st.lists(st.sampled_from([*places(events)]), max_size=12)):
        container[key] = data.draw(st.sampled_from(ODD_VALUES))
    stdout = "\n".join(map(json.dumps, events)).encode()
    assert_sound(run._replace(stdout=stdout).report())
    assert_sound(run._replace(stdout=stdout[: data.draw(st.integers(0, len(stdout)))]).report())


@settings(seeded, max_examples=15)
@given(
    st.text('\\"é😀\nx', min_size=1, max_size=4), st.integers(0, 11), st.integers(60_000, 70_000)
)
def test_a_huge_event_keeps_its_other_members(unit, shift, size):
    filler = json.dumps(unit)[1:-1].encode()
    text = b"Start" + b"." * shift + filler * (3_300_000 // len(filler))
    line = b'{"type":"result","result":"%s","total_cost_usd":2}\n' % text
    reader = Reader("claude")
    for start in range(0, len(line), size):
        reader.feed(line[start : start + size])
    report = reader.report()
    assert report["summary"].startswith("Start")
    assert (len(report["summary"]) <= 8000, report["cost"]) == (True, 2)


@pytest.mark.parametrize("stderr", [False, True])
def test_a_line_of_100_megabytes_is_not_held(stderr):
    run, reader, chunk = recording("opencode-edit"), Reader("opencode"), b"x" * 100_000
    tracemalloc.start()
    try:
        for _ in range(1000):
            reader.feed(chunk, stderr=stderr)
        reader.feed(b"\n", stderr=stderr)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    reader.feed(run.stdout)
    assert peak < 16 * 2**20
    assert reader.report() == run.report() | {"unread": int(not stderr)}


def test_a_long_message_is_not_cut_inside_what_may_be_a_secret():
    summary = Recording("opencode", said("a " * 3995 + "token-0123456789 end")).report()["summary"]
    assert summary == ("a " * 3995).strip()
    assert Recording("opencode", said("x" * 9000)).report()["summary"] == "x" * 8000


def test_a_message_in_pieces_starts_again_after_a_tool():
    def piece(text):
        return {"type": "message", "role": "assistant", "content": text, "delta": True}

    events = [piece("Old."), {"type": "tool_use"}, *map(piece, ["It", " ", "is \ud83d", "\ude00"])]
    stdout = "\n".join(map(json.dumps, events)).encode()
    assert Recording("gemini", stdout).report()["summary"] == "It is 😀"


def test_a_cost_of_nothing_for_tokens_used_is_not_known():
    run = recording("opencode-edit")
    report = run._replace(stdout=run.stdout.replace(b"0.00375", b"0")).report()
    assert (report["tokens"], report["cost"]) == (2100, None)


def test_an_unknown_agent_tells_only_its_session():
    report = recording("claude-401")._replace(agent="other").report()
    assert [name for name in report if report[name]] == ["session"]


@pytest.mark.parametrize("name", NAMES)
def test_skimming_changes_no_report(name):
    run = recording(name)
    spaced = "\n".join(json.dumps(json.loads(line)) for line in run.stdout.splitlines())
    assert run._replace(stdout=spaced.encode()).report() == run.report()
