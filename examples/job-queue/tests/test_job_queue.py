import hmac
import json
import threading
from http.client import HTTPConnection

import pytest
from example_job_queue import app, execute, jobs
from job_receiver import Receiver

from curupira_sdk.testing import FakeHost, HostError


@pytest.fixture
def receiver(tmp_path):
    # In a URI, both # and % mean something else.
    with Receiver(tmp_path / "the queue #1 %41.db", "shared-secret", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def post(receiver, job, secret=b"shared-secret", **headers):
    body = json.dumps(job).encode()
    headers["X-Signature-256"] = "sha256=" + hmac.new(secret, body, "sha256").hexdigest()
    connection = HTTPConnection("127.0.0.1", receiver.server_port)
    connection.request("POST", "/", body, headers)
    with connection.getresponse() as response:
        return response.status


def test_each_signed_job_runs_once_even_if_it_is_sent_twice(receiver):
    ids = [f"job-{number}" for number in range(60)]
    assert {post(receiver, {"id": id, "title": "'; --"}) for id in [*ids, ids[0]]} == {202}
    host = FakeHost(app, max_active_tasks=20)
    host.automation("work", jobs, database=receiver.database)
    assert len(host.dry_run()) == 60
    assert [task.item.id for task in host.run()] == ids
    assert execute(receiver.database, "SELECT DISTINCT done, title FROM jobs") == [(1, "'; --")]


def test_a_job_is_marked_as_failed_after_its_last_attempt(receiver):
    def agent(task):
        if task.item.id == "bad":
            raise RuntimeError("it gave up")

    def marks():
        return dict(execute(receiver.database, "SELECT id, done FROM jobs"))

    for id in ("bad", "good"):
        post(receiver, {"id": id, "title": "x"})
    host = FakeHost(app, outcomes=True)
    host.automation("work", jobs, database=receiver.database, task_retries=1)
    host.run(agent=agent)
    assert marks() == {"bad": 0, "good": 1}
    host.advance(60)
    host.run(agent=agent)
    assert marks() == {"bad": 2, "good": 1}


def test_what_is_unsigned_malformed_or_too_large_is_not_queued(receiver):
    assert post(receiver, {"id": "1", "title": "x"}, b"another-secret") == 401
    assert post(receiver, {"id": 1, "title": "x"}) == 400
    assert post(receiver, ["id"]) == 400
    assert post(receiver, {}, **{"Content-Length": "100001"}) == 413
    assert execute(receiver.database, "SELECT * FROM jobs") == []


def test_a_mistyped_path_is_refused_and_not_created(tmp_path):
    host = FakeHost(app)
    host.automation("work", jobs, database=tmp_path / "typo.db")
    with pytest.raises(HostError, match="Start the receiver"):
        host.validate()
    assert not (tmp_path / "typo.db").exists()
