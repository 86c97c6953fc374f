"""Show each scope's health. Exits 1 while one waits, or its last round failed."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_ledger_filters(parser)
    _options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from ..operating.status import status

    return 0 if status(_options.ledger_filter(args), args.format) else 1
