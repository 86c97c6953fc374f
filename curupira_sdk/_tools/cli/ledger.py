"""Upgrade a ledger that an older SDK wrote."""

from __future__ import annotations

import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ..._base.faults import LedgerError
from ..._display.text import defused, printable

if TYPE_CHECKING:
    from ..._ledger.database import Database
    from ..._ledger.migrations.format_2 import Use
    from ..._ledger.store import Store

_QUIET_SECONDS = 2  # between two lines of progress


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    about = "Bring the ledger to this SDK's format. Older SDKs cannot use it afterwards."
    upgrade = actions.add_parser("upgrade", help=about, description=about, allow_abbrev=False)
    upgrade.add_argument(
        "--force", action="store_true", help="even while a host or a task's lease is running"
    )
    upgrade.set_defaults(parser=upgrade)


def run(args: Namespace) -> int:
    from ..._ledger.database import FORMAT
    from ..._ledger.location import connect
    from ..._ledger.store import Store

    with closing(connect(create=False)) as database:
        if not database.exists:
            _say(f"There is no ledger {database.where}, so there is nothing to upgrade.")
            return 0
        store = Store(database)
        uses = store.atomically(lambda: _upgrade(database, store, force=args.force))
        if uses is None:
            _say(f"The ledger {database.where} has format {FORMAT} already. Nothing was changed.")
        else:
            _say(f"The ledger {database.where} now has format {FORMAT}.")
            _list_users(store, uses, is_shared=not database.is_sqlite)
    return 0


def _upgrade(database: Database, store: Store, *, force: bool) -> list[Use] | None:
    """None if there was nothing to do."""
    from ..._ledger.migrations import format_2

    if database.format() != 1:
        database.check_format()
        return None
    database.take_over()
    if not force:
        _refuse_if_in_use(format_2.leases(database))
    with _progress() as step:
        if copy := database.back_up():
            _say(f"The ledger as it was is kept in {copy}.")
        uses = format_2.migrate(database, store, step)
    database.set_format()
    return uses


def _refuse_if_in_use(leases: dict[str, float]) -> None:
    from ..._agents.living import living_hosts
    from ..operating.output import when

    reasons = []
    if hosts := living_hosts():
        files = ", ".join(filter(None, hosts))
        reasons.append(f"A host is running{files and f' with {files}'}.")
    if leases:
        more = f" and {len(leases) - 3:,} more" if len(leases) > 3 else ""
        keys, last = ", ".join(sorted(leases)[:3]), when(max(leases.values()))
        reasons.append(f"An agent may be at work on {keys}{more}, with a lease until {last}.")
    if reasons:
        raise LedgerError(
            f"{' '.join(reasons)} An older extension that meets the new format stops its host, "
            "which kills every agent, so nothing was changed. Let the agents end, stop the hosts, "
            "and run this again. If no host that uses this ledger is running, add --force."
        )


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """It is told each step. A thread says it, since one statement may take long, and a small
    ledger is upgraded before the first line is due."""
    steps, done, began = ["preparing"], threading.Event(), time.monotonic()

    def say() -> None:
        while not done.wait(_QUIET_SECONDS):
            print(f"Upgrading: {steps[-1]} ({time.monotonic() - began:.0f} s)", file=sys.stderr)

    (thread := threading.Thread(target=say)).start()
    try:
        yield steps.append
    finally:
        done.set()
        thread.join()


def _list_users(store: Store, uses: list[Use], *, is_shared: bool) -> None:
    from ... import __version__
    from ..._ledger.scopes import automations, find_scopes
    from ..._rounds.process import this_machine
    from ..operating.output import when

    every, last = automations(store), dict[tuple[str, str, str], float]()
    for scope in find_scopes(store):
        polls = [x for known in every.of_scope(scope.id) for x in every.sightings_of(known)]
        seen = [(x.machine, x.settings_file, x.seen) for x in polls]
        if is_shared:  # a file has one machine, although a container's name changes
            listed = {x.machine for x in polls}
            seen += [(x, "", at) for id, x, _, at in uses if id == scope.id and x not in listed]
        for machine, file, at in seen:
            user = scope.extension, machine, file
            last[user] = max(last.get(user, 0), at)
    _say(
        f"Before you start a host, install curupira-sdk {__version__} or later for its launcher "
        f"and in each extension.{' These have used the ledger:' if last else ''}"
    )
    names = {machine: name for _, machine, name, _ in uses if name}
    names |= {this_machine(): "this machine", "": "a machine that was not recorded"}
    for (extension, machine, file), at in sorted(last.items()):
        place = names.get(machine, f"another machine ({machine[:6]})").strip("'")
        _say(f"  {extension}, on {place}{file and f', with {file}'}, last at {when(at)}")


def _say(line: str) -> None:
    print(defused(printable(line)), flush=True)
