"""Steps of delivery that come late, overlap, or meet an outage or an upgrade halfway."""


from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk.testing import FakeHost
from tests.support.operating import ids, process, states


def host_of(app, source, outcomes=False, **options):
    app.trigger(alias="items", key="id", **options)(lambda: list(source))
    host = FakeHost(app, outcomes=outcomes)
    host.automation("a", "items")
    return host


def send(host, event, item):
    with process(host) as served:
        return served.hook(event, item)


def test_a_short_outage_while_a_round_settles_a_task_does_not_stop_the_host(app, monkeypatch):
    host = host_of(app, [{"id": 1}, {"id": 2}], outcomes=True)
    host.run(kill_at=1)
    begin, outages = SQLite.begin, [LedgerBusy("It is away.")]

    def flaky(database):
        if outages:
            raise outages.pop()
        begin(database)

    monkeypatch.setattr(SQLite, "begin", flaky)
    host.advance(60)
    assert ids(host.run() + host.run()) == ["2"]
    assert states(host) == {"1": "finished", "2": "finished"}
