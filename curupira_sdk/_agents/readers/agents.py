"""The agents that the host can run, by their programs' names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from . import formats, records, skimming
from .facts import Fact
from .meter import Record


class Format:
    """`statuses` are HTTP's, by the exit status that stands for each."""

    def __init__(
        self,
        stdout: Callable[[object], Iterable[Fact]] = lambda event: (),
        skim: Callable[[bytes], bytes] = bytes,
        stderr: Callable[[str], Iterable[Fact]] = lambda line: (),
        statuses: dict[int, int] | None = None,
        record: Record | None = None,
        ending: Callable[[str, Mapping[str, str]], str | None] = lambda session, environ: None,
    ) -> None:
        self.stdout, self.skim, self.stderr, self.statuses = stdout, skim, stderr, statuses or {}
        self.record, self.ending = record, ending


# Gemini's events leave the status out, but it exits with it, of which one byte arrives.
_LOW_BYTES = {status % 256: status for status in (*range(400, 512), *range(520, 531))}
_OPENCODE = formats.opencode, skimming.opencode, formats.opencode_stderr
FORMATS = {
    "agent": Format(formats.cursor, skimming.claude, formats.error_line),
    "claude": Format(formats.claude, skimming.claude),
    "codex": Format(formats.codex, skimming.codex, formats.codex_stderr, record=records.codex),
    "copilot": Format(
        formats.copilot, skimming.copilot, formats.error_line, ending=records.copilot_ending
    ),
    "gemini": Format(
        formats.gemini,
        skimming.gemini,
        formats.gemini_stderr,
        _LOW_BYTES,
        ending=records.gemini_ending,
    ),
    "kilo": Format(*_OPENCODE, record=records.kilo),
    "opencode": Format(*_OPENCODE, record=records.opencode),
    "pi": Format(formats.pi, skimming.pi),
    "qwen": Format(formats.qwen, skimming.claude, formats.qwen_stderr),
}
