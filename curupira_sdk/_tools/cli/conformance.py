"""Give the host's verdict on an extension in any language."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..._display.text import UsageError
from . import _options


def configure(parser: ArgumentParser) -> None:
    _options.add_target(parser)
    add = parser.add_argument
    add("--trigger", metavar="NAME", help="check only this trigger; --set is for it")
    _options.add_settings(parser)
    add("--hooks", action="store_true", help="also send real polls, onStarted and onFinished")
    add("--size", type=_options.positive, metavar="N", help="with --hooks, start at most N tasks")
    add("--strict", action="store_true", help="fail on a broken SHOULD or an unpolled trigger")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--select", metavar="CASE", help="only these cases: an id, a group or a pattern", **many)
    add("--skip", metavar="CASE", help="leave out these cases", **many)
    add("--list", action="store_true", help="list the cases, and start nothing")
    add("--known-failures", type=Path, metavar="FILE", help="cases that are expected to fail")
    add("--replay", type=Path, metavar="FILE", help="send a recording's requests instead")
    add("--ignore", metavar="FIELD", help="with --replay, do not compare this field", **many)
    _options.add_format(parser, "json", "junit", "github")
    add("--output", type=Path, metavar="FILE", help="write that format here, and print text")


def run(args: Namespace) -> int:
    from ..._host.automations import parse_assignments
    from ..._host.targets import only
    from ...conformance import _cases, _replay, _reports, _runner

    options = _runner.Options(
        trigger=args.trigger,
        typed=parse_assignments(args.set),
        prompt=args.prompt,
        hooks=args.hooks,
        size=args.size,
        timeout=args.timeout,
        strict=args.strict,
        selected=_cases.matching(args.select or ["*"]),
        skipped=_cases.matching(args.skip),
        known=_cases.read_known_failures(args.known_failures) if args.known_failures else set(),
    )
    if args.list:
        print(_reports.list_cases(options.chosen, args.format))
        return 0
    if args.ignore and not args.replay:
        raise UsageError("--ignore is for --replay. To leave out a case, use --skip.")
    with _reports.progress() as options.progress:
        plugins = _options.plugins(args)
        if args.replay:
            report = _replay.replay(only(plugins), args.replay, options, args.ignore)
        else:
            report = _runner.run(plugins, options)
    _reports.deliver(report, args.format, args.output)
    return 0 if report.ok else 1
