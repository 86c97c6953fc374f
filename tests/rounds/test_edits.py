"""An edit that would run finished tasks again is refused, until its author says what it means."""

import json
import re

import pytest

from curupira_sdk import Curupira
from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._ledger.sqlite import SQLite
from tests.agents.bare_host import TABLE, BareHost
from tests.support.releases import ledger
from tests.support.tools import Served


class Operator:
    """Edits a host's settings, and starts it."""

    def __init__(self, folder, monkeypatch):
        self._folder, self._monkeypatch, self.extension = folder, monkeypatch, "case"

    def app(self):
        app = Curupira(name=self.extension, version="1")

        @app.trigger(key="title")
        def items(label: str, page: int = 1):
            return [{"title": "one"}]

        return app

    def write(self, automations, command="run"):
        host = BareHost(self._folder, self._monkeypatch, command)
        tables = {name: TABLE | table for name, table in automations.items()}
        text = host.settings.read_text().partition("[automations.a]")[0]
        for name, table in tables.items():
            text += f"[automations.{name}]\n"
            text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        host.settings.write_text(text)
        return tables.values()

    def refusals(self, automations, command="run"):
        replies = []
        for table in self.write(automations, command):
            with Served(self.app()) as served:
                params = {"trigger_type": "items", "configuration": table}
                replies.append(served.call("trigger/validate", params)["result"])
        return [reply["error"] for reply in replies if not reply["ok"]]

    def run(self, **automations):
        """How many tasks start."""
        assert self.refusals(automations) == []
        with Served(self.app()) as served:
            items = [x for table in automations.values() for x in served.round(TABLE | table)]
            served.call("shutdown", None)
        for item in items:
            for event in ("Started", "Finished"):
                with Served(self.app()) as served:
                    served.hook(event, item)
        return len(items)

    def lines(self, **automations):
        (refusal,) = self.refusals(automations)
        return re.findall('task_scope = "(.*)"', refusal)


@pytest.fixture
def operator(tmp_path, monkeypatch):
    operator = Operator(tmp_path, monkeypatch)
    assert operator.run(triage={"label": "narrow"}) == 1
    return operator


def test_the_refusal_names_the_automation_and_what_changed(operator):
    (refusal,) = operator.refusals({"triage": {"label": "wide"}})
    assert 'label was "narrow", and is "wide"' in refusal
    assert "[automations.triage]" in refusal and "outlasts later edits" in refusal


@pytest.mark.parametrize(("answer", "starts"), [(0, 0), (1, 1)], ids=["the same", "another"])
def test_either_answer_ends_the_question(answer, starts, operator):
    edited = {"label": "wide", "task_scope": operator.lines(triage={"label": "wide"})[answer]}
    assert operator.run(triage=edited) == starts
    assert operator.run(triage=edited, more={"label": "third"}) == 1


def test_an_automation_beside_the_first_is_no_edit(operator):
    assert operator.run(triage={"label": "narrow"}, more={"label": "wide"}) == 1


def test_each_of_two_edits_is_offered_its_own_scope(operator):
    operator.run(triage={"label": "narrow"}, more={"label": "other"})
    triage, more = {"label": "narrow", "page": 2}, {"label": "other", "page": 2}
    refusals = operator.refusals({"renamed": triage, "too": more})
    first, second = (re.search('task_scope = "(.*)"', one)[1] for one in refusals)
    assert len(operator.refusals({"renamed": triage | {"task_scope": first}, "too": more})) == 1
    tables = {"renamed": triage | {"task_scope": first}, "too": more | {"task_scope": second}}
    assert first != second and operator.run(**tables) == 0


def test_one_that_was_taken_out_for_a_while_is_still_asked_about(operator):
    operator.run(triage={"label": "narrow"}, more={"label": "other"})
    operator.run(more={"label": "other"})
    assert len(operator.lines(more={"label": "other"}, back={"label": "wide"})) == 2


def test_a_renamed_extension_is_asked_about(operator):
    operator.extension = "renamed"
    same, _ = operator.lines(triage={"label": "narrow"})
    assert operator.run(triage={"label": "narrow", "task_scope": same}) == 0


def as_an_upgrade_leaves_it():
    """Of a plain host in a container that has since been replaced."""
    with ledger() as store:
        store.write("UPDATE curupira_sightings SET name = '', settings_file = '', machine = 'old'")


def test_an_edit_that_comes_with_an_upgrade_is_asked_about(operator):
    as_an_upgrade_leaves_it()
    assert len(operator.lines(triage={"label": "wide"})) == 2


def test_after_an_upgrade_a_renamed_extension_is_known_by_its_settings(operator):
    as_an_upgrade_leaves_it()
    operator.extension = "another"
    assert operator.refusals({"triage": {"label": "wide"}}) == []
    assert len(operator.lines(triage={"label": "narrow"})) == 2


def test_after_an_upgrade_an_automation_of_other_settings_is_no_edit(operator):
    as_an_upgrade_leaves_it()
    operator.run(triage={"label": "narrow"})
    with ledger() as store:
        store.write("UPDATE curupira_sightings SET settings_file = 'other.toml' WHERE name <> ''")
    assert operator.run(more={"label": "wide"}) == 1


def test_a_dry_run_only_announces_it(operator, capsys):
    assert operator.refusals({"triage": {"label": "wide"}}, "run --dry-run") == []
    assert capsys.readouterr().err.count("task_scope = ") == 2


def test_the_round_asks_if_the_ledger_was_busy(operator, monkeypatch):
    def busy(*_):
        raise LedgerBusy("It is away.")

    with monkeypatch.context() as patch:
        patch.setattr(SQLite, "execute", busy)
        assert operator.refusals({"triage": {"label": "wide"}}) == []
    with Served(operator.app()) as served:
        params = {"trigger_type": "items", "automation": TABLE | {"label": "wide"}, "limit": 9}
        assert "task_scope = " in served.call("trigger/poll", params)["error"]["message"]
