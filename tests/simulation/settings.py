"""A host's settings file, its `validate`, and an operator who answers what that refuses."""

import json
import os
import re
from copy import copy

from curupira_sdk._host.automations import Automation
from curupira_sdk._host.faults import HostError

from .history import Violation, tick

_PREPARED = {}
_CAP = "task_daily_cost"


def write(host, tables):
    lines = ["[settings]", f"max_active_tasks = {host.plan.workers}"]
    lines += [f'state_db_path = "{host.name}.sqlite3"', f'workspace_dir = "clones-{host.name}"']
    lines += ["[agents.defaults]", 'profile = "p"', "[agents.profiles.p]", 'provider = "opencode"']
    for name, table in tables.items():
        lines += [f"[automations.{name}]", 'trigger_type = "ext/items"', 'repository = "api"']
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    with open(host.settings, "w") as file:
        file.write("\n".join(lines))
    os.utime(host.settings, (tick(),) * 2)  # a real edit is not in the same millisecond


def prepared(model, extension, name, table):
    """Where no host is found, start-up has no effects, so all seeds share what it has learnt."""
    key = extension.signature, name, *table.items()
    if key not in _PREPARED:
        automation = Automation(name, "items", {"repository": "api"} | table)
        (_PREPARED[key],) = model.check(lambda _: [automation])
    return _PREPARED[key]


def refusal(model):
    """The last part of start-up, below the host. Returns the automation that it refuses."""
    with model.process() as session:
        for automation in map(copy, model.automations):
            try:
                model._validate(session, automation)
            except HostError:
                return automation
    return None


def check_accepted(host):
    if host.is_bare and any(_CAP in table for table in host.tables.values()):
        raise Violation("refusal", f"{host.name} starts with a {_CAP} that cannot hold")


def answer(world, host, name, said):
    """An edit that does as the refusal says."""
    world.machine.say(f"{host.name} is refused: {said.splitlines()[0]}")
    if f"{_CAP} cannot hold" in said and host.is_bare and _CAP in host.tables[name]:
        return world.edit(name, **{_CAP: None})
    lines = re.findall(r'task_scope = "(.+?)"', said)
    if len(lines) != 2 or not world.has_new_settings:
        raise Violation("refusal", f"automation {name} has no such fault: {said}")
    same, another = lines
    is_ours = not re.search(r"(project|label) was", said)  # and not that of its neighbour
    if is_ours and world.chance.random() < 0.6:
        world.continue_scope(name, same)
        return world.edit(name, task_scope=same)
    return world.edit(name, task_scope=another)


def asked_in(process):
    """A round puts the question that `validate` could not, since the ledger was away."""
    pattern = r"its settings have changed.*?\[automations\.(\w+)\].*?outlasts"
    found = re.search(pattern, process.said.getvalue(), re.DOTALL)
    return found and (found[1], found[0])
