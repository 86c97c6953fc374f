"""MkDocs hooks: the parts of the site that are made from the source, and so are not committed.

A page asks for a part with the line `<!-- docs/hooks.py: NAME -->`.
"""

import argparse
import re
import shlex
import subprocess
import tomllib
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

import curupira_sdk
from curupira_sdk._tools.cli import build_parser
from curupira_sdk.conformance._cases import all_cases

ROOT = Path(__file__).parent.parent
PROTOCOL = ROOT / "protocol"
GLOSSARY = ROOT / "docs/glossary.md"
LANGUAGES = {".py": "python", ".js": "js", ".toml": "toml", ".json": "json"}
# Terms that have another meaning, as a TOML key or a token's scopes do, on pages that begin so.
AMBIGUOUS = {
    "first-party": ("connectors/first-party",),
    "pair": ("guides/", "security"),
    "key": ("",),
    "offer": ("",),
    "hook": ("guides/publishing",),
    "launcher": (
        "guides/publishing",
        "reference/manifest",
        "reference/protocol",
        "reference/rules",
    ),
    "refusal": ("reference/postgresql",),
    "round": ("reference/javascript",),
    "scope": ("connectors/",),
    "source": ("guides/cost", "guides/publishing", "reference/protocol"),
}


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
    def entry(id: str, rule: str, fix: str) -> str:
        return as_text(f"### {id} {{#{id}}}\n\n{rule}\n\n**Fix:** {fix}")

    for level in ("must", "should"):
        yield f"## {level.upper()}"
        for case in all_cases().values():
            if case.level == level:
                yield entry(case.id, case.rule, case.fix)
    yield "## Rules that the harness cannot check"
    unobserved = ROOT / "curupira_sdk/conformance/cases/unobserved.toml"
    for rule in tomllib.loads(unobserved.read_text("utf-8"))["unobserved"]:
        yield entry(rule["id"], rule["rule"], rule["fix"])
        yield f"**Why it is not checked:** {rule['reason']}"


def protocol() -> Iterator[str]:
    """The specification, with its links made the site's, and each rule's id linked to its fix."""
    text = (PROTOCOL / "README.md").read_text("utf-8")
    text = text.replace("](schemas)", "](schemas.md)").replace("](vectors/", "](../vectors/")
    ids = re.findall(r"^\| `(\S+)` \| (?:MUST|SHOULD) \|", text, re.MULTILINE)
    yield re.sub(f"`({'|'.join(ids)})`", r"[`\1`](rules.md#\1)", text)


def other_names() -> Iterator[str]:
    """Every public name that the API page does not place itself."""
    placed = (ROOT / "docs/reference/api.md").read_text("utf-8").splitlines()
    blocks = (f"::: curupira_sdk.{name}" for name in curupira_sdk.__all__)
    yield from (block for block in blocks if block not in placed)


def downloads(folder: str) -> Iterator[str]:
    names = sorted(path.name for path in (PROTOCOL / folder).glob("*.json"))
    yield "\n".join(f"- [`{name}`](../{folder}/{name})" for name in names)


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "commands": lambda: commands(build_parser()),
    "other_names": other_names,
    "protocol": protocol,
    "rules": rules,
    "schemas": lambda: downloads("schemas"),
    "vectors": lambda: downloads("vectors"),
}


def sources(example: Path) -> list[Path]:
    return sorted(path for path in example.iterdir() if path.suffix in LANGUAGES)


def source_page(example: Path) -> Iterator[str]:
    """An example's files, so that a reader of the site needs no clone to see them."""
    yield "---\nsearch:\n  exclude: true\n---"
    yield f"# The files of `{example.name}`"
    yield f"These are in `examples/{example.name}`. [Its page]({example.name}.md) sets it up."
    for path in sources(example):
        include = f'--8<-- "{path.relative_to(ROOT).as_posix()}"'
        yield f"## `{path.name}` {{#{path.name}}}"
        yield f"````{LANGUAGES[path.suffix]}\n{include}\n````"


def example_pages(example: Path, config: MkDocsConfig) -> Iterator[File]:
    name = example.name
    text = (example / "README.md").read_text("utf-8").replace("](../../docs/", "](../")
    links = (f"- [`{path.name}`]({name}-files.md#{path.name})" for path in sources(example))
    text = "\n".join([text, "## Its files", "", *links])
    yield File.generated(config, f"connectors/{name}.md", content=text)
    text, unlisted = "\n\n".join(source_page(example)), InclusionLevel.NOT_IN_NAV
    yield File.generated(config, f"connectors/{name}-files.md", content=text, inclusion=unlisted)


def own_address() -> str:
    """Where to clone this checkout from: its remote, or else itself. Empty for a mere copy."""
    if not (ROOT / ".git").exists():
        return ""
    asked = ["git", "-C", str(ROOT), "config", "--get", "remote.origin.url"]
    remote = subprocess.run(asked, capture_output=True, text=True, check=False).stdout.strip()
    if (folder := ROOT / remote).is_dir():
        return folder.resolve().as_uri()  # git warns of `--depth` with a plain path
    return re.sub(r"^(https?://)[^/]*@", r"\1", remote)  # a login there may be a token


def on_config(config: MkDocsConfig) -> None:
    config.extra["repository"] = config.extra["repository"] or own_address()


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in PROTOCOL.glob("*/*.json"):
        address = path.relative_to(PROTOCOL).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(path)))
    for path in ROOT.glob("examples/*/README.md"):
        for page in example_pages(path.parent, config):
            files.append(page)


def with_address(markdown: str, address: str) -> str:
    """The site knows its repository, so the sentence that asks for it can go."""
    markdown = re.sub(r"(?:Set|Defina) `SDK_URL`[^.]*\.", "", markdown)
    return markdown.replace('"$SDK_URL"', shlex.quote(address))


def abbreviations(url: str) -> Iterator[str]:
    rows = re.findall(r"^\| ([a-z].*?) \| (.*) \|$", GLOSSARY.read_text("utf-8"), re.MULTILINE)
    for term, meaning in rows:
        if not url.startswith(AMBIGUOUS.get(term, ())):
            yield from (f"*[{term}{ending}]: {meaning.replace('`', '')}" for ending in ("", "s"))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: Any) -> str:
    if address := config.extra["repository"]:
        markdown = with_address(markdown, address)
    if not page.url.startswith(("glossary", "pt-BR/")):
        markdown = "\n".join([markdown, "", *abbreviations(page.url)])
    marker = r"<!-- docs/hooks\.py: (\w+) -->"
    return re.sub(marker, lambda found: "\n\n".join(PARTS[found[1]]()), markdown)


def explain_once(html: str) -> str:
    """Keep each term's tooltip only where it first stands in plain text."""
    term, seen = r'<abbr title="([^"]*)">(.*?)</abbr>', set()

    def first(found: re.Match[str]) -> str:
        if found[1] in seen:
            return found[2]
        seen.add(found[1])
        return found[0]

    elsewhere = r"<(h\d|a|th)\b.*?</\1>"
    html = re.sub(elsewhere, lambda found: re.sub(term, r"\2", found[0]), html, flags=re.DOTALL)
    return re.sub(term, first, html)


def label_cells(table: re.Match[str]) -> str:
    """Give each cell its column's heading, which `site.css` shows on a phone."""
    headings = re.findall(r"<th\b[^>]*>(.*?)</th>", table[0])
    labels = cycle(Markup(heading).striptags() for heading in headings)
    return re.sub(r"<td\b", lambda _: f'<td data-label="{escape(next(labels, ""))}"', table[0])


def on_page_content(html: str, **_: Any) -> str:
    # A member's heading names its class, so that a search for `FakeHost.run` finds it.
    member = r'(<h4 id="curupira_sdk\.(?:\w+\.)*(\w+)\.(\w+)".*?doc-object-name[^>]*>)\3<'
    html = re.sub(member, r"\1\2.\3<", html, flags=re.DOTALL)
    return re.sub(r"<table>.*?</table>", label_cells, explain_once(html), flags=re.DOTALL)


def on_post_page(output: str, page: Page, **_: Any) -> str:
    """The theme knows one language for the whole site."""
    if page.url.startswith("pt-BR/"):
        return output.replace('<html lang="en"', '<html lang="pt-BR"', 1)
    return output
