"""`timeout=` on the fake clock. The signal that would wake the author's code is a plain call."""

from unittest import mock

from curupira_sdk._runtime import deadline

TIMEOUT = 60


def patches(machine):
    def watch(one):
        if one not in machine.process.deadlines:
            machine.process.deadlines.append(one)

    yield mock.patch.object(deadline, "monotonic", lambda: machine.now)
    yield mock.patch.object(deadline.Deadline, "_start_watching", watch)
    yield mock.patch.object(deadline, "Descendants", lambda: None)  # they are the test's own


def hang(machine):
    machine.say("    the author's code hangs")
    machine.sleep(TIMEOUT + 1)
    for one in machine.process.deadlines:
        one.interrupt_if_overdue()
    machine.never_returns()
