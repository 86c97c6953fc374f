"""Each JSON object or line that a command prints, as a task."""

import json
import re
import subprocess
from collections.abc import Iterator
from typing import Annotated, Any

from curupira_sdk import Curupira, Poll, RetryLater, SerializationError, ValidationError
from curupira_sdk.framing import log
from curupira_sdk.programs import command_line, find_program

app = Curupira(name="example-command", version="1.0.0")

NOT_BLANK = re.compile(r"\S")
TAKEN = ("", "repository", "automation", "_task")  # names that the host or the SDK will not pass


# Only the operator knows which member is the key, and names it with `task_key`.
@app.trigger(timeout=120)
def objects(
    command: Annotated[list[str], "The program and its arguments. No shell reads them"],
    within: Annotated[str, "The member that holds the objects, such as data.issues"] = "",
    columns: Annotated[tuple[str, ...], "For plain lines: a name for each part between tabs"] = (),
    poll: Poll | None = None,
) -> Iterator[dict[str, Any]]:
    """Each JSON object that the command prints, or with `columns` each line."""
    done = subprocess.run(command_line(command), stdout=subprocess.PIPE)
    if done.returncode:  # its output may be cut short, and its own complaint is on stderr
        raise RetryLater(60, f"{command[0]} exited with status {done.returncode}")
    try:
        text = done.stdout.decode("utf-8-sig")
        found = list(read_lines(text, columns) if columns else read(text, within))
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


def read_lines(text: str, columns: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Only a line feed ends a line, and the last column takes any further tabs. So free text in
    that column, such as a commit's subject, cannot pose as another item or field."""
    for number, line in enumerate(text.split("\n"), 1):
        parts = line.removesuffix("\r").split("\t", len(columns) - 1)
        if not line.strip():
            continue
        if len(parts) < len(columns):
            raise ValueError(f"line {number} has too few tabs for `columns`: {line[:40]!r}")
        yield dict(zip(columns, parts, strict=True))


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
