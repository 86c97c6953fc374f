"""Serve read-only MCP tools on stdio, so that an assistant can explore an extension."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..._display.text import UsageError
from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)


def run(args: Namespace) -> int:
    plugins = _options.plugins(args)
    _options.refuse_terminal("Give it to your assistant as an MCP server on stdio.")
    try:
        from ..authoring.assistant import serve
    except ImportError as error:
        raise UsageError(
            f"this needs the SDK's extra `mcp` ({error}). In its checkout: pip install '.[mcp]'"
        ) from None
    serve(plugins, args.timeout)
    return 0
