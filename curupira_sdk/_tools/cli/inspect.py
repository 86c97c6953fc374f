"""List an extension's triggers, or show one. Nothing is polled."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..._display.text import json_text
from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)
    _options.add_trigger(parser, "show this trigger's settings and fields: its name or its id")
    _options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from ..authoring import registry, views

    extensions = registry.read(_options.plugins(args), args.timeout, args.trigger)
    if args.format == "json":
        print(json_text({"extensions": extensions}))
    else:
        views.show_registry(extensions, in_full=args.trigger is not None)
    return 0 if all(extension["starts"] for extension in extensions) else 1
