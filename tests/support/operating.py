"""An operator's commands on a FakeHost's ledger and clock, inside the test's process."""

import json
import os
from contextlib import contextmanager
from unittest import mock

from tests.support.tools import Served, cli_in_process

MINUTE, HOUR, DAY = 60, 3600, 86400


def beside(host, **more):
    variables = {"CURUPIRA_SDK_STATE": host._state, "_CURUPIRA_SDK_CLOCK": str(host._clock)}
    return mock.patch.dict(os.environ, variables | more)


def operate(host, *words):
    with beside(host):
        return cli_in_process(*words, env={"COLUMNS": "80"})


def report(host, *words):
    return json.loads(operate(host, *words, "--format", "json").stdout)


def states(host):
    return {task["key"]: task["state"] for task in report(host, "tasks", "list")}


@contextmanager
def process(host, home="/another"):
    """One process of another host on the same ledger, driven by hand."""
    with beside(host, HOME=home, USERPROFILE=home), Served(host._app) as served:
        yield served


def offered(host, table=None, home="/another", **options):
    with process(host, home) as served:
        return served.round(
            {"trigger_type": "ext/items", "repository": "api"} | (table or {}), **options
        )


def ids(tasks):
    return [task["id"] if isinstance(task, dict) else task.values["id"] for task in tasks]


def failing(*which):
    """An agent that fails these ids, or all."""

    def agent(task):
        if not which or task.values["id"] in which:
            raise SystemExit(3)

    return agent
