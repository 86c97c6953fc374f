"""Writes the committed files that are made from the source: `make generate`.

A test fails on a stale one. What only the site needs is made as it builds, by `hooks.py`.
"""

from collections.abc import Iterator
from pathlib import Path

from curupira_sdk import manifest
from curupira_sdk._base import toml_text as write
from curupira_sdk.protocol._schemas import schema_files

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Written by `make generate`. Edit its source instead. -->"


def table(headings: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cell.replace("<", "&lt;") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def manifest_page() -> Iterator[str]:
    yield "# Manifest keys"
    yield "See [Publishing](../guides/publishing.md) for what a manifest is for."
    tables = {
        "Top level": manifest.Manifest,
        "`[launch]` for uvx": manifest.UvxLaunch,
        "`[launch]` for npx": manifest.NpxLaunch,
        "`[launch]` for a program": manifest.ExecutableLaunch,
        "`[package]`": manifest.Package,
        "`[capabilities]`": manifest.Capabilities,
    }
    for title, model in tables.items():
        rows = [
            [
                f"`{name}`",
                "yes" if field.is_required() else "",
                field.description,
                f"`{write.value(field.examples[0])}`" if field.examples else "a table",
            ]
            for name, field in model.model_fields.items()
        ]
        yield f"## {title}\n\n{model.__doc__}"
        yield table(["Key", "Required", "Meaning", "Example"], rows)


def files() -> dict[Path, str]:
    made = {ROOT / "protocol/schemas" / name: text for name, text in schema_files().items()}
    made[ROOT / "docs/reference/manifest.md"] = "\n\n".join([*manifest_page(), NOTICE]) + "\n"
    return made


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
