"""Plays the host against an extension, and files each fault under its case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

from .._base.rules import DEFAULT_TIMEOUT, STATE_VARIABLE
from .._base.spelling import never_given
from .._display.text import count, printable
from .._host.automations import Automation
from .._host.faults import HANG, HostError
from .._host.host import Host, Offer, agent_fault
from .._host.plugins import Plugin
from .._host.prompts import length_warning
from . import _delivery, _probes
from ._cases import Case, all_cases
from ._delivery import Item
from ._results import Report, Result, Status

_MOST_FAULTS = 3  # shown for one case
_SUPPLY = "Supply its settings with --trigger {} --set key=value, or with --settings."


@dataclass
class Options:
    trigger: str | None = None
    typed: dict[str, str] = field(default_factory=dict)
    prompt: str | None = None
    hooks: bool = False
    size: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    strict: bool = False
    selected: set[str] = field(default_factory=lambda: set(all_cases()))
    skipped: set[str] = field(default_factory=set)
    known: set[str] = field(default_factory=set)
    progress: Callable[[str], None] = lambda _: None

    @property
    def chosen(self) -> set[str]:
        return self.selected - self.skipped


@contextmanager
def with_scratch_state(plugin: Plugin) -> Iterator[Plugin]:
    """So that the user's own ledger neither hides items from us nor records our tasks."""
    with TemporaryDirectory(prefix="curupira-sdk-", ignore_cleanup_errors=True) as state:
        yield replace(plugin, variables=plugin.variables | {STATE_VARIABLE: state})


def run(plugins: list[Plugin], options: Options) -> Report:
    label = ", ".join(plugin.label for plugin in plugins)
    trial = _Trial(options, Report(printable(label), options.strict, hooks=options.hooks))
    for plugin in plugins:
        with with_scratch_state(plugin) as scratch:
            trial.judge(scratch, named=len(plugins) > 1)
    trial.report.results = [trial.result(case) for case in all_cases().values()]
    return trial.report


class _Trial:
    def __init__(self, options: Options, report: Report) -> None:
        self._options, self.report = options, report
        self._faults: dict[str, list[HostError]] = defaultdict(list)
        self._observed: set[str] = set()
        self._stopped = False
        self._prefix = ""

    def judge(self, plugin: Plugin, *, named: bool) -> None:
        self._prefix = f"{plugin.alias}/" if named else ""
        started = False
        with plugin.host(self._options.timeout, self._note) as host:
            try:
                self._start_up(host, plugin)
                started = True
                if self._wants("preview", "hooks") and host.automations:
                    self._preview(host)
                if self._options.hooks and self._wants("hooks"):
                    self._run_tasks(host)
            except HostError as error:
                self._note(error)
                self._stopped = True
                if error.rule == HANG or not started:
                    return
        with plugin.launcher(self._options.timeout) as start:
            for case in filter(self._is_chosen, all_cases().values()):
                if case.stage == "probe":
                    self._options.progress(case.id)
                    self._note(_probes.probe(case, start()))
                    self._observed.add(case.id)

    def _start_up(self, host: Host, plugin: Plugin) -> None:
        options = self._options
        options.progress("start-up")
        exposed: list[str] = []

        def choose(triggers: list[str]) -> list[Automation]:
            exposed.extend(triggers)
            return plugin.choose(triggers, options.trigger, options.typed, options.prompt)

        automations = host.start_up(choose)
        unused = set(exposed) - {automation.trigger for automation in automations}
        reasons = {} if options.trigger else dict.fromkeys(sorted(unused), "No automation uses it.")
        for automation in automations:
            self._note(_probes.check_schema(automation.schema), automation.trigger)
            if automation.refusal is None:
                self._note(host.checkout_fault(automation))
            else:
                reasons[automation.trigger] = automation.refusal
        for name, reason in reasons.items():
            text = printable(f"{reason[:2000]}\n{_SUPPLY.format(name)}")
            self.report.unpolled[printable(self._prefix + name)] = text
        self._observe("start-up", but="manifest/agrees")
        if file := plugin.manifest:
            self._note(_probes.check_manifest(file, host.described))
            self._observed.add("manifest/agrees")

    def _preview(self, host: Host) -> None:
        """Two dry runs, since only the second shows what the first did."""
        self._options.progress("preview")
        first: dict[str, list[Item]] = {automation.name: [] for automation in host.automations}
        second: dict[str, list[Item]] = {name: [] for name in first}
        keyed = set()
        for items in (first, second):
            for offer in host.poll_round(preview=True):
                self._check_prompt(offer)
                items[offer.automation.name].append(_delivery.fingerprint(offer))
                if _delivery.has_own_key(offer):
                    keyed.add(offer.automation.name)
        for name, before in first.items():
            self.report.polled[printable(self._prefix + name)] = len(before)
            for fault in _delivery.compare_previews(before, second[name], name in keyed):
                self._note(fault, name)
        for automation in host.automations:
            for detail in never_given(automation.fields, [*map(dict, first[automation.name])]):
                self._note(HostError("item/declared-fields", detail), automation.name)
        self._observe("preview")

    def _run_tasks(self, host: Host) -> None:
        waiting: dict[str, tuple[list[Item], list[Item]]] = {}  # a round's items, and its surplus
        served: set[str] = set()

        def watch(offers: Iterator[Offer]) -> Iterator[Offer]:
            items: dict[str, list[tuple[str, Item]]] = {one.name: [] for one in host.automations}
            already_run = set(host.seen)
            for offer in offers:
                self._check_prompt(offer)
                items[offer.automation.name].append((offer.id, _delivery.fingerprint(offer)))
                yield offer
            for name, batch in items.items():
                current = [item for _, item in batch]
                for fault in _delivery.compare_rounds(*waiting.get(name, ([], [])), current):
                    self._note(fault, name)
                waiting[name] = current, [item for id, item in batch if id not in host.seen]
                if len(batch) == host.batch_size and all(id in already_run for id, _ in batch):
                    self._note(_starved(host.batch_size), name)

        def agent(offer: Offer) -> None:
            served.add(offer.automation.name)
            self.report.tasks += 1
            self._options.progress(f"task {self.report.tasks}")

        def failed(offer: Offer, fault: HostError) -> None:
            served.add(offer.automation.name)
            if fault.rule == "started/succeeds":
                self.report.tasks += 1
            self._note(fault)

        # One more than a batch: enough to reach every item, and to see a batch that stays full.
        size = self._options.size or host.batch_size + 1
        # An endless source takes every worker, so those behind it then get a run without it.
        while host.drain(1, size, agent, failed, watch) == size and not self._options.size:
            host.automations = [one for one in host.automations if one.name not in served]
        if self.report.tasks:
            self._observe("hooks")

    def _check_prompt(self, offer: Offer) -> None:
        self._note(agent_fault(offer))
        if warning := length_warning(offer.prompt):
            self.report.long_prompts[printable(self._prefix + offer.automation.name)] = warning

    def _note(self, fault: HostError | None, where: str = "") -> None:
        if fault is None:
            return
        fault.where = printable(self._prefix + (where or fault.where))
        faults = self._faults[fault.rule]
        is_new = all((fault.where, fault.detail) != (other.where, other.detail) for other in faults)
        if len(faults) < _MOST_FAULTS and is_new:
            faults.append(fault.with_traceback(None))  # its frames may hold a 16 MiB reply

    def _observe(self, stage: str, but: str = "") -> None:
        self._observed |= {id for id, case in all_cases().items() if case.stage == stage} - {but}

    def _is_chosen(self, case: Case) -> bool:
        return case.id in self._options.chosen

    def _wants(self, *stages: str) -> bool:
        """A MUST of the wire can be broken in any process, so choosing one runs them all."""
        chosen = filter(self._is_chosen, all_cases().values())
        return any(case.stage in stages or case.level == "must" for case in chosen)

    def result(self, case: Case) -> Result:
        options, faults = self._options, self._faults[case.id]
        is_must = case.level == "must"
        if faults and is_must and case.id in options.skipped | options.known:
            self.report.excused = True
        # What kept the selected cases from running is reported even if it is not selected.
        blocked = bool(faults) and is_must and self._stopped and case.id not in options.skipped
        if not self._is_chosen(case) and not blocked:
            return Result(case, "skipped")
        if faults:
            status: Status = "failed" if is_must or options.strict else "warning"
            return Result(case, "known" if case.id in options.known else status, faults)
        if case.id not in self._observed:
            return Result(case, "not-run", why_not_run=self._why_not_run(case))
        is_fixed = case.id in options.known and not self._stopped
        return Result(case, "fixed" if is_fixed else "passed")

    def _why_not_run(self, case: Case) -> str:
        if case.stage == "hooks" and not self._options.hooks:
            return "it needs --hooks"
        if self._stopped:
            return "an earlier failure stopped the run"
        return "there is no manifest beside it" if case.stage == "start-up" else "there was no item"


def _starved(batch_size: int) -> HostError:
    detail = (
        f"A whole batch of {count(batch_size, 'item')} had already run. Whatever comes after "
        "them would never be reached, and each new `run` would repeat them."
    )
    return HostError("delivery/hides-started", detail, "Nothing: it exits 0.")
