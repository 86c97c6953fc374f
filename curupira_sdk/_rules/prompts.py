"""Which fields a prompt needs of every item. The host stops when Jinja reads one that is missing.

The serving path cannot load a template engine, so this reads only as much as it must. Where in
doubt it names a field, since a stranded task is said aloud and a stopped host stops every task.
"""

from __future__ import annotations

import re

from .._base.rules import HOST_FIELDS

_NOT_RUN = r"(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_CODE = r"(?s)\{\{(.*?)\}\}|\{%[-+]?\s*\w+(.*?)%\}"  # a block's first word is its tag
_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_ANY_KEY = r"""\b_fields(?:\[\s*["'](.*?)["']\s*\]|\.(\w+))"""
_NO_NAME = r"[.|]\s*\w+|\bis\s+(?:not\s+)?\w+|\w+\s*(?:\(|=(?!=))"  # members, filters and calls
_GUARDED = r"(\w+)\s*(?:\|\s*(?:default|d)\b|\bis\s+(?:not\s+)?(?:un)?defined\b)"
_BOUND = r"\{%[-+]?\s*(?:for\s(.*?)\sin\b|(?:set|with)\s([^=%]*)|macro\s([^)]*))"
_WORDS = "and or not in is if else true false none True False None loop recursive _fields"


def fields_read(prompt: str) -> list[str]:
    prompt = re.sub(_NOT_RUN, "", prompt)
    code = " ; ".join(map("".join, re.findall(_CODE, prompt)))
    keys = set(map("".join, re.findall(_ANY_KEY, code)))
    code = re.sub(_TEXT, " ", code)
    names = set(re.findall(r"\b[^\W\d]\w*", re.sub(_NO_NAME, " ", code)))
    bound = re.findall(r"\w+", " ".join(map("".join, re.findall(_BOUND, prompt))))
    optional = {*re.findall(_GUARDED, code), *bound, *_WORDS.split(), *HOST_FIELDS}
    return sorted((names | keys) - optional)
