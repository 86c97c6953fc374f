"""Preview a trigger's items, and the prompts that they would give."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)
    _options.add_trigger(parser, "the trigger to preview; by default, each")
    _options.add_settings(parser)
    parser.add_argument("--watch", action="store_true", help="repeat when the code changes")


def run(args: Namespace) -> int:
    from ..._host.automations import parse_assignments
    from ..authoring import preview, views, watching

    typed = parse_assignments(args.set)

    def once() -> int:
        plugins = _options.plugins(args)
        found = preview.preview(plugins, args.trigger, typed, args.prompt, args.timeout)
        views.show_previews(found)
        return 1 if any(one["error"] for one in found) else 0

    if args.watch:
        watching.repeat(once, _options.plugins(args), [args.settings, args.target])
    return once()
