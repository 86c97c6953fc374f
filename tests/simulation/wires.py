"""The two ways in which an extension's process is started: by the host, and by the SDK itself."""

import json

from curupira_sdk._base.rules import FAILED
from curupira_sdk._runtime.child import ChildError
from curupira_sdk._tools.host.faults import HostError
from tests.support.tools import request

from .machine import Killed, Process


class Wire:
    """What the host model takes for a process."""

    def __init__(self, machine, app):
        self._machine, self._dispatcher = machine, app._dispatcher()
        self._dispatcher.runner.take_over = NotImplemented  # so it acts as a real process does

    def exchange(self, request):
        try:
            reply = self._dispatcher.answer(request)
            self._machine.moment("its reply")
        except Killed:
            raise HostError("process/stays-alive", "It was killed.") from None
        return reply

    def stderr_tail(self):
        return ""

    def close(self):
        """The host kills it, so there is no cleaning up but what `shutdown` did."""


class Child:
    """What a round takes for the process in which it tries `on_finished` again."""

    def __init__(self, machine, app):
        self._machine, self._app = machine, app

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def call(self, method, params):
        machine = self._machine
        machine.moment("its child")
        parent = machine.process
        with machine.running(Process(parent.variables, parent.machine, parent.skew)):
            try:
                reply = json.loads(Wire(machine, self._app).exchange(request(method, params)))
            except HostError as error:
                raise ChildError(FAILED, error.detail) from None
        if error := reply.get("error"):
            raise ChildError(error["code"], error["message"])
        return reply["result"]
