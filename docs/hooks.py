"""MkDocs hooks: the parts of the site that are made from the source, and so are not committed.

A page asks for a part with the line `<!-- docs/hooks.py: NAME -->`.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from curupira_sdk._cli import build_parser
from curupira_sdk.conformance._cases import all_cases, unobserved

PROTOCOL = Path(__file__).parent.parent / "protocol"


def as_text(prose: str) -> str:
    """Keep `<alias>` from being taken for a tag. Markdown escapes code spans itself."""
    return re.sub(r"`[^`]*`|<", lambda found: "&lt;" if found[0] == "<" else found[0], prose)


def commands(parser: argparse.ArgumentParser, name: str = "") -> Iterator[str]:
    rows, inner = [], {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            inner = action.choices
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
            spelling = " ".join([*action.option_strings[-1:], value]).strip()
            choices = ", ".join(f"`{choice}`" for choice in action.choices or ())
            meaning = as_text(f"{action.help}{': ' * bool(choices)}{choices}")
            rows.append(f"| `{spelling}` | {meaning} |")
    if not inner:
        yield f"## {name}\n\n{as_text(parser.description or '')}"
        if rows:
            yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    for word, command in inner.items():
        yield from commands(command, f"{name} {word}".strip())


def rules() -> Iterator[str]:
    for level in ("must", "should"):
        yield f"## {level.upper()}"
        for case in all_cases().values():
            if case.level == level:
                yield as_text(f"### {case.id}\n\n{case.rule}\n\n**Fix:** {case.fix}")
    yield "## Rules that no case can observe"
    for id, reason in unobserved().items():
        yield f"### {id}\n\n{reason}"


def downloads(folder: str) -> Iterator[str]:
    names = sorted(path.name for path in (PROTOCOL / folder).glob("*.json"))
    yield "\n".join(f"- [`{name}`](../{folder}/{name})" for name in names)


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "commands": lambda: commands(build_parser()),
    "rules": rules,
    "schemas": lambda: downloads("schemas"),
    "vectors": lambda: downloads("vectors"),
}


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in PROTOCOL.glob("*/*.json"):
        address = path.relative_to(PROTOCOL).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(path)))


def on_page_markdown(markdown: str, **_: Any) -> str:
    marker = r"<!-- docs/hooks\.py: (\w+) -->"
    return re.sub(marker, lambda found: "\n\n".join(PARTS[found[1]]()), markdown)
