"""The host's model, with what happens around an agent: its worktree, and the launcher's note."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from unittest import mock

from .._agents import notes
from .._base.identity import task_id
from .._base.rules import RUN_VARIABLE
from .._host.faults import HostError
from .._host.host import Host, Offer
from .._host.session import Transport
from ._workspace import Workspace, shares_checkout


class NotingHost(Host):
    def __init__(
        self,
        start: Callable[[], Transport],
        variables: Callable[[], Mapping[str, str]],
        workspace: Workspace | None,
        batch_size: int,
    ) -> None:
        super().__init__(start, batch_size=batch_size)
        self._variables, self._workspace = variables, workspace
        self.running: list[Offer] = []
        # By the tasks' ids. A test's agent ends at once, but its task runs until `finish_task`,
        # so a note waits here until then.
        self.endings: dict[str, notes.Note] = {}

    def start_task(self, offer: Offer) -> HostError | None:
        if self._workspace and not self.checkout_fault(offer.automation):
            self._workspace.add(offer)
        if not (fault := super().start_task(offer)):
            self.running.append(offer)
        return fault

    def finish_task(self, offer: Offer) -> HostError | None:
        self.running.remove(offer)
        self.write_note(offer)
        if not (fault := super().finish_task(offer)) and self._workspace:
            self._workspace.remove(offer)
        return fault

    def write_note(self, offer: Offer) -> None:
        if note := self.endings.pop(offer.id, None):
            note = note.but(branch=None, worktree=None) if shares_checkout(offer) else note
            variables = self._variables()
            with mock.patch.dict(os.environ, variables):
                notes.leave(task_id(offer.values), note, run=variables[RUN_VARIABLE])
