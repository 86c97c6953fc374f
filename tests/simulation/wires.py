"""The two ways in which an extension's process is started: by the host, and by the SDK itself."""

import json

from curupira_sdk._base.rules import FAILED
from curupira_sdk._host.faults import HostError
from curupira_sdk._runtime.child import ChildError
from tests.support.tools import request

from . import surprises
from .machine import Killed, Process


class Wire:
    """What the host model takes for a process."""

    def __init__(self, machine, extension):
        dispatcher = extension.app._dispatcher()
        dispatcher.runner.take_over = _cannot_take_over  # so it acts as a real process does
        self._machine, self._answer = machine, dispatcher.answer
        surprises.watch_replies(dispatcher)

    def exchange(self, request):
        try:
            reply = self._answer(request)
            self._machine.moment("its reply")
        except Killed:
            raise HostError("process/stays-alive", "It was killed.") from None
        return reply

    def stderr_tail(self):
        return ""

    def close(self):
        """The host kills it, so there is no cleaning up but what `shutdown` did."""


def _cannot_take_over(reply):
    raise NotImplementedError("no simulated hang needs another thread")


class Child:
    """What a round takes for the process in which it tries `on_finished` again."""

    def __init__(self, machine, extension):
        self._machine, self._extension = machine, extension

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def call(self, method, params):
        machine = self._machine
        machine.moment("its child")
        parent = machine.process
        own = Process(parent.variables, parent.machine, parent.skew, parent.parent)
        with machine.running(own):
            try:
                reply = json.loads(Wire(machine, self._extension).exchange(request(method, params)))
            except HostError as error:
                raise ChildError(FAILED, error.detail) from None
        if error := reply.get("error"):
            raise ChildError(error["code"], error["message"])
        return reply["result"]
