"""The agents that the host can run, by their programs' names."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from . import formats, skimming
from .facts import Fact


class Format:
    """`statuses` are HTTP's, by the exit status that stands for each."""

    def __init__(
        self,
        stdout: Callable[[object], Iterable[Fact]] = lambda event: (),
        skim: Callable[[bytes], bytes] = bytes,
        stderr: Callable[[str], Iterable[Fact]] = lambda line: (),
        statuses: dict[int, int] | None = None,
    ) -> None:
        self.stdout, self.skim, self.stderr, self.statuses = stdout, skim, stderr, statuses or {}


# Gemini's events leave the status out, but it exits with it, of which one byte arrives.
_LOW_BYTES = {status % 256: status for status in (*range(400, 512), *range(520, 531))}
FORMATS = {
    "agent": Format(formats.cursor, skimming.claude, formats.error_line),
    "claude": Format(formats.claude, skimming.claude),
    "codex": Format(formats.codex, skimming.codex, formats.codex_stderr),
    "copilot": Format(formats.copilot, skimming.copilot, formats.error_line),
    "gemini": Format(formats.gemini, skimming.gemini, formats.gemini_stderr, _LOW_BYTES),
    "kilo": Format(formats.opencode, skimming.opencode),
    "opencode": Format(formats.opencode, skimming.opencode),
    "pi": Format(formats.pi, skimming.pi),
    "qwen": Format(formats.claude, skimming.claude, formats.qwen_stderr),
}
