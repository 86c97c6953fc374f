"""List an extension's triggers, or show one. Nothing is polled."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from ..._display.text import json_text, printable
from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)
    _options.add_trigger(parser, "show this trigger's settings and fields: its name or its id")
    _options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from ..authoring import registry, views

    if args.settings or (args.target or "").endswith(".toml"):
        _name_ignored_keys(args.settings or args.target)
    extensions = registry.read(_options.plugins(args), args.timeout, args.trigger)
    if args.format == "json":
        print(json_text({"extensions": extensions}))
    else:
        views.show_registry(extensions, in_full=args.trigger is not None)
    return 0 if all(extension["starts"] for extension in extensions) else 1


def _name_ignored_keys(target: str) -> None:
    from pathlib import Path

    from ..._toml.read import Document, TomlError
    from ..ignored_keys import ignored_keys

    try:
        data = Document.read(Path(target)).data
    except (OSError, TomlError):  # finding its plugins will say what is wrong
        return
    for sentence in ignored_keys(data) if data.keys() & {"plugins", "automations"} else ():
        print(printable(f"{target}: {sentence}"), file=sys.stderr)
