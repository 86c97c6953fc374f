from datetime import datetime, timedelta

import example_daily_digest
import pytest
from example_daily_digest import app, digest

from curupira_sdk.testing import FakeHost, HostError


@pytest.fixture
def run_at(monkeypatch):
    def run(host, moment):
        monkeypatch.setattr(example_daily_digest, "now", lambda: datetime.fromisoformat(moment))
        return [task.values["until"] for task in host.run()]

    return run


def test_a_period_runs_once_when_it_ends_in_its_own_zone(run_at):
    host = FakeHost(app)
    host.automation("digest", digest, timezone="America/Sao_Paulo")
    assert run_at(host, "2026-03-02T11:59:59Z") == ["2026-03-01T09:00:00-03:00"]
    assert run_at(host, "2026-03-02T12:00:00Z") == ["2026-03-02T09:00:00-03:00"]
    assert run_at(host, "2026-03-02T23:00:00Z") == []


def test_missed_periods_are_caught_up_oldest_first(run_at):
    host = FakeHost(app)
    host.automation("digest", digest, periods=3)
    run_at(host, "2026-03-01T10:00:00Z")
    assert [end[:10] for end in run_at(host, "2026-03-03T10:00:00Z")] == [
        "2026-03-02",
        "2026-03-03",
    ]


def test_catching_up_further_repeats_no_period(run_at):
    host = FakeHost(app)
    host.automation("digest", digest)
    run_at(host, "2026-03-02T10:00:00Z")
    host.automation("digest", digest, periods=2)
    assert [end[:10] for end in run_at(host, "2026-03-02T10:00:00Z")] == ["2026-03-01"]


@pytest.mark.parametrize("start", ["2026-03-28T12:00Z", "2026-10-24T12:00Z"])
def test_the_night_when_the_clocks_change_has_one_period(run_at, start):
    host = FakeHost(app)
    host.automation("digest", digest, schedule="30 2 * * *", timezone="Europe/Berlin")
    run_at(host, start)
    moments = (datetime.fromisoformat(start) + timedelta(minutes=20 * n) for n in range(30, 50))
    assert len([end for moment in moments for end in run_at(host, moment.isoformat())]) == 1


def test_bad_settings_are_all_named():
    host = FakeHost(app)
    host.automation("digest", digest, schedule="daily", timezone="Sao Paulo", periods=0)
    with pytest.raises(HostError, match=r"(?s)timezone:.*schedule:.*periods:"):
        host.validate()
