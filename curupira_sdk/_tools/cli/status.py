"""Show what needs a person, and how each scope is doing. Exits 1 while there is a problem."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_ledger_filters(parser)
    _options.add_max_age(parser)
    _options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from ..operating.status import status

    return 0 if status(_options.ledger_filter(args), args.format, args.max_age) else 1
