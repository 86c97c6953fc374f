"""The table of processes, in which the SDK finds its host and sees whether one lives."""

import os
from dataclasses import dataclass, field
from unittest import mock

from curupira_sdk._base import system
from curupira_sdk._base.system import processes

from .history import tick


@dataclass
class HostProcess:
    node: str
    arguments: list[str]
    children: object  # gives how many it has, beside an extension
    pid: int = field(default_factory=tick)


def patches(machine):
    def glance(pid):
        process, host = machine.process, machine.hosts.get(pid)
        if pid == process.pid:
            return process.parent, "born", "python"
        return (0, "born", "curupira") if host and host.node == process.machine else None

    def family():
        return {pid: [-1] * host.children() for pid, host in machine.hosts.items()}

    def invocation(pid):
        return machine.hosts[pid].arguments, machine.folder, machine.folder

    yield mock.patch.object(os, "getpid", lambda: machine.process.pid)
    yield mock.patch.object(processes, "glance", glance)
    yield mock.patch.object(processes, "invocation", invocation)
    yield mock.patch.object(system, "family", family)
