"""What each example's README says to paste is what is tested."""

import re
import tomllib

from tests.support.tools import ROOT

EXAMPLES = ROOT / "examples"


def block(page):
    """Its first in TOML."""
    return re.search(r"```toml.*\n([^`]*)", page.read_text(encoding="utf-8"))[1]


def joined(page):
    """The settings of someone who has followed "Run it unattended", and then that page."""
    return f"{block(ROOT / 'docs/guides/operating.md')}\n{block(page)}"


def pasted(name):
    return tomllib.loads(block(EXAMPLES / name / "README.md"))


def pasted_table(name):
    """Its automation, for a plugin whose alias is `ext`."""
    (table,) = pasted(name)["automations"].values()
    return table | {"trigger_type": "ext/" + table["trigger_type"].partition("/")[2]}
