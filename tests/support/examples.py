"""What each example's README says to paste is what is tested."""

import tomllib

from tests.support.tools import ROOT

EXAMPLES = ROOT / "examples"


def pasted(name):
    readme = (EXAMPLES / name / "README.md").read_text(encoding="utf-8")
    return tomllib.loads(readme.split("```toml\n")[1].split("```")[0])


def pasted_table(name):
    """Its automation, for a plugin whose alias is `ext`."""
    (table,) = pasted(name)["automations"].values()
    return table | {"trigger_type": "ext/" + table["trigger_type"].partition("/")[2]}
