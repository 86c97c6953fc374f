"""Check curupira-extension.toml files, or print their JSON Schema."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import _options


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    about = "Report every problem, with its line and its fix."
    check = actions.add_parser("check", help=about, description=about, allow_abbrev=False)
    check.add_argument("paths", nargs="+", metavar="PATH", help="a manifest, or its folder")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    _options.add_format(check, "json", "github")
    about = "Print the JSON Schema, for an editor."
    actions.add_parser("schema", help=about, description=about)


def run(args: Namespace) -> int:
    if args.action == "schema":
        from ...protocol._schemas import schema_files

        print(schema_files()["manifest.json"], end="")
        return 0
    from ...manifest._report import WRITERS, verdict

    verdicts = [verdict(path, args.strict) for path in args.paths]
    print(WRITERS[args.format](verdicts))
    return 0 if all(one.ok for one in verdicts) else 1
