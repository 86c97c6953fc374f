"""The host's processes, in the host's order: start-up, rounds, hooks, and admission."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from .._base.identity import as_values
from .._base.rules import branch_fault, did_you_mean, key_fault
from .._base.system.commands import WINDOWS
from ..protocol import Pair, Party, task_hash
from . import prompts
from .automations import Automation, on_the_wire
from .faults import HANG, HostError
from .session import Note, Session, Transport, host_session

DEFAULT_BATCH = 100


@dataclass
class Offer:
    """An item that a round gave, as the task that it would be."""

    automation: Automation
    values: dict[str, str]
    prompt: str
    id: str


class Host:
    """The host's dealings with one `[plugins.x]`. It raises HostError where the host would
    stop, and tells `note` of what the host survives."""

    def __init__(
        self,
        start: Callable[[], Transport],
        *,
        alias: str = "ext",
        tools: Sequence[str] = (),
        batch_size: int = DEFAULT_BATCH,
        note: Note = lambda _: None,
    ) -> None:
        self._start, self._tools, self._note = start, tools, note
        self.alias, self.batch_size = alias, max(batch_size, 1)
        self.about = Party(name="", version="")
        self.described: list[str] = []  # before `tools` is applied
        self.automations: list[Automation] = []
        self.seen: set[str] = set()  # all that a running host remembers

    def process(self) -> AbstractContextManager[Session]:
        return host_session(self._start(), self._note)

    def describe(self) -> list[str]:
        """The triggers that `tools` lets automations use."""
        with self.process() as session:
            names = [trigger.trigger_type for trigger in session.call("describe", None).triggers]
            if says := _fault_in_names(names):
                raise HostError("describe/names", f"Its triggers: {names}.", says, session.body)
        self.about, self.described = session.about, names
        exposed = [name for name in names if _is_exposed(name, self._tools)]
        if not exposed:
            detail = f"tools = {list(self._tools)} leaves none of {', '.join(names)}."
            raise HostError("settings/trigger-exists", detail, "tools filter matched no triggers")
        return exposed

    def check(self, choose: Callable[[list[str]], list[Automation]]) -> list[Automation]:
        """The two processes of `curupira validate`. `choose` is given the triggers, and the
        automations that it returns come back with what was learnt."""
        exposed = self.describe()
        automations = sorted(choose(exposed), key=lambda automation: automation.name)
        for automation in automations:
            if automation.trigger not in exposed:
                detail = (
                    f"Automation {automation.name!r} needs the trigger {automation.trigger!r}."
                    f"{did_you_mean(automation.trigger, exposed)} On offer: {', '.join(exposed)}."
                )
                says = "no [plugins.<alias>] registration provides trigger_type"
                raise HostError("settings/trigger-exists", detail, says)
        with self.process() as session:
            for automation in automations:
                session.subject = automation.name
                result = session.call("trigger/schema", {"trigger_type": automation.trigger})
                automation.prepare(self.alias, result.settings_schema, result.prompt_fields)
                session.where = f"the prompt of {automation.name}"
                prompts.check(automation.prompt, automation.fields)
                self._validate(session, automation)
        self.automations = [one for one in automations if one.refusal is None]
        return automations

    def start_up(self, choose: Callable[[list[str]], list[Automation]]) -> list[Automation]:
        """The five processes with which every `run` begins."""
        automations = self.check(choose)
        self.describe()
        if self.automations:
            with self.process() as session:
                for automation in self.automations:
                    session.subject = automation.name
                    self._validate(session, automation)
        self.describe()
        self.seen.clear()
        return automations

    def _validate(self, session: Session, automation: Automation) -> None:
        params = {"trigger_type": automation.trigger, "configuration": automation.sent}
        result = session.call("trigger/validate", params)
        if result.ok:
            returned = on_the_wire(result.configuration)
            automation.polled_with = automation.sent if returned is None else returned
            return
        automation.refusal = result.error or "invalid configuration"
        if not automation.optional:
            says = f'Configuration error: automation "{automation.name}": {automation.refusal}'
            raise HostError("validate/accepts", f"It refused: {automation.refusal}", says)

    def poll_round(
        self, *, preview: bool, polled: Callable[[Session, Automation], None] | None = None
    ) -> Iterator[Offer]:
        """One process, shared by the automations. Offers come one by one, as they may be huge.
        `polled` is called after each automation's last poll."""
        if not self.automations:
            return
        with self.process() as session:
            for automation in self.automations:
                session.subject = automation.name
                params = {
                    "trigger_type": automation.trigger,
                    "automation": automation.polled_with,
                    "preview": preview,
                    "limit": self.batch_size,
                }
                for _ in range(self.batch_size):
                    if (pairs := session.call("trigger/poll", params).values) is None:
                        break
                    yield self._offer(session, automation, pairs)
                if polled:
                    polled(session, automation)

    def _offer(self, session: Session, automation: Automation, pairs: list[Pair]) -> Offer:
        values: dict[str, str] = {}
        for pair in pairs:
            if says := "duplicate key" if pair.key in values else key_fault(pair.key):
                detail = f"An item has the key {pair.key!r}: {says}."
                raise HostError("item/keys", detail, says, session.body)
            values[pair.key] = pair.value
        if missing := [name for name in automation.fields if name not in values]:
            detail = f"An item lacks the declared {', '.join(missing)}."
            session.tolerate(HostError("item/declared-fields", detail, sent=session.body))
        session.body = b""
        own = {"automation": automation.name, "repository": automation.remote}
        trigger = f"{self.alias}/{automation.trigger}"
        identity = f"{automation.name}:{automation.remote}:{trigger}:{task_hash(values.items())}"
        return Offer(automation, values, prompts.render(automation.prompt, values | own), identity)

    def admit(self, offers: Iterator[Offer], room: int) -> list[Offer]:
        """The first new offers of a round, for `room` free workers. The surplus is discarded."""
        new: list[Offer] = []
        for offer in offers:
            if len(new) < room and offer.id not in self.seen:
                self.seen.add(offer.id)
                new.append(offer)
        return new

    def checkout_fault(self, automation: Automation) -> HostError | None:
        """Why this automation's tasks fail before any hook is sent."""
        fault = branch_fault(automation.trigger, self.alias)
        if not fault or automation.sent.get("checkout") == "main":
            return None
        detail = f"The name {automation.trigger!r} cannot go into a git branch: {fault}."
        return HostError("describe/branch-name", detail, "git worktree add failed")

    def start_task(self, offer: Offer) -> HostError | None:
        """Returns why no agent runs, if none does."""
        try:
            if fault := self.checkout_fault(offer.automation):
                return fault
            with self.process() as session:
                _hook(session, "trigger/onStarted", offer)
        except HostError as error:
            if error.rule == HANG:
                raise
            error.rule = "started/succeeds"
            return error
        return None

    def finish_task(self, offer: Offer) -> HostError | None:
        """Returns why the task counts as failed even so, if it does."""
        try:
            with self.process() as session:
                try:
                    _hook(session, "trigger/onFinished", offer)
                except HostError as error:
                    if error.rule == HANG:
                        raise
                    error.rule, error.host_says = "finished/succeeds", "Nothing, even at DEBUG."
                    session.tolerate(error)
        except HostError as error:
            if error.rule == HANG:
                raise
            return error
        return None

    def drain(
        self,
        workers: int,
        size: int | None,
        agent: Callable[[Offer], None],
        failed: Callable[[Offer, HostError], None],
        watch: Callable[[Iterator[Offer]], Iterator[Offer]] = iter,
    ) -> int:
        """`curupira run` after start-up, with agents that end in the order they began.
        `watch` sees each round. Returns how many tasks were admitted."""
        running: deque[Offer] = deque()
        admitted = 0
        while True:
            room = min(workers - len(running), workers if size is None else size - admitted)
            new = self.admit(watch(self.poll_round(preview=False)), room) if room > 0 else []
            admitted += len(new)
            for offer in new:
                if fault := self.start_task(offer):
                    failed(offer, fault)
                    continue
                running.append(offer)
                if fault := agent_fault(offer):
                    failed(offer, fault)
                else:
                    agent(offer)
            if any(all(offer is not one for one in running) for offer in new):
                continue  # a veto has freed a worker
            if not running:
                return admitted
            if fault := self.finish_task(offer := running.popleft()):
                failed(offer, fault)


def agent_fault(offer: Offer) -> HostError | None:
    """Why the agent cannot be started with this prompt."""
    fault = None
    if "\0" in offer.prompt:
        names = ", ".join(name for name, text in offer.values.items() if "\0" in text)
        detail = f"The prompt gets a NUL from the field {names or 'of a filter'}."
        fault = HostError("prompt/no-nul", detail, "nul byte found in provided data")
    elif excess := prompts.too_long(offer.prompt):
        largest = max(offer.values, key=lambda name: len(offer.values[name]), default="")
        detail = f"{excess} The largest field is {largest!r}."
        # What the host prints on Windows has not been seen: wine cuts the line instead.
        fault = HostError("prompt/size", detail, "" if WINDOWS else "Argument list too long")
    if fault:
        fault.where = f"an item of {offer.automation.name}"
    return fault


def _hook(session: Session, method: str, offer: Offer) -> None:
    session.subject = offer.automation.name
    values = as_values(offer.values.items())
    session.call(method, {"trigger_type": offer.automation.trigger, "values": values})


def _fault_in_names(names: list[str]) -> str | None:
    if not names:
        return "extension describe returned no triggers"
    if any("/" in name for name in names):
        return "trigger names must be local (no '/')"
    return "claimed by both" if len(set(names)) < len(names) else None


def _is_exposed(name: str, tools: Sequence[str]) -> bool:
    def matches(pattern: str) -> bool:
        return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.DOTALL))

    includes = [pattern for pattern in tools if not pattern.startswith("!")]
    excludes = [pattern[1:] for pattern in tools if pattern.startswith("!")]
    return (not includes or any(map(matches, includes))) and not any(map(matches, excludes))
