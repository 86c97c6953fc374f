"""Serve MCP tools on stdio, so that an assistant can explore an extension."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import _extras, _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)
    parser.add_argument(
        "--any-settings",
        action="store_true",
        help="let the assistant run a trigger with settings of its own choice. It can then send "
        "the trigger's secrets to any address, and run any program that a setting names",
    )


def run(args: Namespace) -> int:
    plugins = _options.plugins(args)
    _options.refuse_terminal("Give it to your assistant as an MCP server on stdio.")
    try:
        from ..authoring.assistant import serve
    except ImportError as error:
        raise _extras.missing("mcp", error) from None
    serve(plugins, args.timeout, any_settings=args.any_settings)
    return 0
