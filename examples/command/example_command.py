"""Each JSON object or line that a command prints, as a task."""

import csv
import io
import json
import re
import subprocess
from collections.abc import Iterator
from typing import Annotated, Any

from curupira_sdk import Curupira, Poll, RetryLater, SerializationError, ValidationError
from curupira_sdk.framing import log
from curupira_sdk.programs import command_line, find_program

app = Curupira(name="example-command", version="1.0.0")

Row = tuple[int, list[str]]  # a line's number, and its parts

NOT_BLANK = re.compile(r"\S")
QUOTED = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\r\n])')  # a whole part, as TSV has it
TAKEN = ("", "repository", "automation", "_task")  # names that the host or the SDK will not pass


# Only the operator knows which member is the key, and names it with `task_key`.
@app.trigger(timeout=120)
def objects(
    command: Annotated[list[str], "The program and its arguments. No shell reads them"],
    within: Annotated[str, "The member that holds the objects, such as data.issues"] = "",
    columns: Annotated[tuple[str, ...], "For plain lines: a name for each part between tabs"] = (),
    quoted: Annotated[bool | None, "Whether quotes around a part are TSV's, or are text"] = None,
    poll: Poll | None = None,
) -> Iterator[dict[str, Any]]:
    """Each JSON object that the command prints, or with `columns` each line."""
    done = subprocess.run(command_line(command), stdout=subprocess.PIPE)
    if done.returncode:  # its output may be cut short, and its own complaint is on stderr
        raise RetryLater(60, f"{command[0]} exited with status {done.returncode}")
    try:
        text = done.stdout.decode("utf-8-sig")
        found = list(read_lines(text, columns, quoted) if columns else read(text, within))
    except (ValueError, RecursionError) as error:
        wanted = "lines" if columns else "JSON objects"
        hint = "" if columns or within else ' For plain lines, set columns = ["line"].'
        raise SerializationError(
            f"{command[0]} must print {wanted} in UTF-8: {error}.{hint}"
        ) from None
    if found and poll and not poll.keyed:
        log(
            f"{command[0]}: this automation has no task_key, so its tasks run again whenever the "
            f"host restarts. Name the field that identifies one, from: {', '.join(found[0])}."
        )
    # A prompt that names a field which one item lacks would stop the host.
    names = field_names(found)
    for one in found:
        yield {field: one.get(name) for name, field in names.items()}


def read_lines(
    text: str, columns: tuple[str, ...], quoted: bool | None
) -> Iterator[dict[str, Any]]:
    """The last column takes any further tabs, and without quotes only a line feed ends a line. So
    free text in that column, such as a commit's subject, cannot pose as another item or field."""
    is_tsv = looks_quoted(text) if quoted is None else quoted
    lines = text.split("\n" if "\n" in text else "\r")
    split = (line.removesuffix("\r").split("\t") for line in lines)
    rows = list(tsv_rows(text) if is_tsv else enumerate(split, 1))
    last = len(columns) - 1
    for number, parts in below_the_header(rows, columns) if last else rows:
        if not (line := "\t".join(parts)).strip():
            continue
        if len(parts) < len(columns):
            raise ValueError(f"line {number} has too few tabs for `columns`: {line[:40]!r}")
        yield dict(zip(columns, [*parts[:last], "\t".join(parts[last:]).rstrip("\t")], strict=True))


def below_the_header(rows: list[Row], columns: tuple[str, ...]) -> list[Row]:
    """What a spreadsheet or a database prints above its rows must not become a task."""
    wanted = [name.lower() for name in columns]
    top = [[part.strip().lower() for part in parts if part.strip()] for _, parts in rows[:2]]
    if top[:1] == [wanted]:
        return rows[1:]
    if top and set(top[0]) >= set(wanted):
        raise ValueError(f"its header has {', '.join(top[0])}. Give `columns` in that order")
    if len(top) == 2 and len(top[0]) == 1 and len(rows[1][1]) > 1 and top[1] in ([], wanted):
        raise ValueError(f"line 1 is a title, {rows[0][1][0][:40]!r}. Have it print only the rows")
    return rows


def tsv_rows(text: str) -> Iterator[Row]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    rows = csv.reader(io.StringIO(text, newline=""), "excel-tab", strict=True)
    try:
        for parts in rows:
            yield rows.line_num, parts
    except csv.Error as error:
        hint = "If its quotes are only text, set quoted = false"
        raise ValueError(f"line {rows.line_num} is not TSV ({error}). {hint}") from None


def looks_quoted(text: str) -> bool:
    """Free text may be in quotes too, so it takes a doubled quote, or a tab in or after them."""
    if not (parts := list(QUOTED.finditer(text))):
        return False
    doubtful = next((part for part in parts if "\n" in part[1]), None)  # it would swallow lines
    telling = (x for x in parts if '""' in x[1] or "\t" in text[x.start() : x.end() + 1])
    if not doubtful and any(telling):
        return True
    part = doubtful or parts[0]
    number = text.count("\n", 0, part.start()) + 1
    raise ValueError(
        f"line {number} has {part[0][:40]!r}. Set quoted = true if those quotes are TSV's, or "
        "quoted = false if they are part of the text"
    )


def read(text: str, within: str) -> Iterator[dict[str, Any]]:
    for line, value in json_values(text):
        for name in within.split(".") if within else ():
            if not isinstance(value, dict) or name not in value:
                raise ValueError(f"the value on line {line} has no {name!r}. Check `within`")
            value = value[name]
        for one in value if isinstance(value, list) else [value]:
            if isinstance(one, dict):
                yield one
            elif one is not None:  # SQL's json_agg gives null for no rows
                raise ValueError(f"the value on line {line} holds {json.dumps(one):.40}")


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """One after another, however they are laid out: `gh api --paginate` prints `[...][...]`."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while following := NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, following.start()), following.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"{error}, at {text[error.pos : error.pos + 40]!r}") from None
        yield line, value


def field_names(found: list[dict[str, Any]]) -> dict[str, str]:
    """The field that each member becomes. `gh search` prints `repository`, which is the host's."""
    names = {name: name for name in sorted({name for one in found for name in one})}
    for name in names:
        field = name.replace("}", "_").replace("${", "_")
        while field in TAKEN or (field != name and field in names.values()):
            field += "_"
        names[name] = field
    return names


def check(settings: dict[str, Any]) -> None:
    program = next(iter(settings["command"]), "")
    if not find_program(program):
        raise ValidationError(
            f"command: {program!r} is not a program on PATH. Give the program first and then "
            'each argument by itself, as in ["gh", "issue", "list"].'
        )
    columns = settings["columns"]
    if columns and settings["within"]:
        raise ValidationError("`within` is for JSON and `columns` for plain lines, so remove one.")
    if len(set(columns)) < len(columns):
        raise ValidationError("columns: each needs a name of its own.")


app.param_check("objects", check)

if __name__ == "__main__":
    app.run()
