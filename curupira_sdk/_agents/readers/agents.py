"""The agents that the host can run, by their programs' names."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from . import formats
from .facts import Fact

# The lines that an agent's profile needs before it may write. The others follow their own settings.
WRITE_KEYS: dict[str, tuple[str, ...]] = {
    "agent": ("force = true", "trust = true"),
    "claude": ('permission_mode = "acceptEdits"',),
    "codex": ('sandbox = "workspace-write"',),
    "copilot": ("allow_all_tools = true",),
    "gemini": ('approval_mode = "yolo"', "skip_trust = true"),
    "qwen": ('approval_mode = "yolo"',),
}


class Format:
    """`idle` are types of event that tell nothing and make up much of a stream. To save time,
    a line that opens with one is not parsed. `statuses` are HTTP's, by the exit status that
    stands for each."""

    def __init__(
        self,
        stdout: Callable[[object], Iterable[Fact]] = lambda event: (),
        stderr: Callable[[str], Iterable[Fact]] = lambda line: (),
        idle: str = "",
        statuses: dict[int, int] | None = None,
    ) -> None:
        self.stdout, self.stderr, self.statuses = stdout, stderr, statuses or {}
        self.idle = tuple(b'{"type":"%s"' % kind for kind in idle.encode().split())


FORMATS = {
    "agent": Format(formats.cursor, formats.error_line, "thinking user"),
    "claude": Format(formats.claude, idle="user stream_event"),
    "codex": Format(formats.codex, formats.codex_stderr, "item.started item.updated"),
    "copilot": Format(
        formats.copilot,
        formats.error_line,
        idle="assistant.message_delta assistant.reasoning_delta assistant.tool_call_delta "
        "tool.execution_partial_result assistant.turn_start assistant.turn_end user.message",
    ),
    "gemini": Format(
        formats.gemini,
        formats.gemini_stderr,
        # Its events leave the status out, but it exits with it, of which one byte arrives.
        statuses={status % 256: status for status in (*range(400, 512), *range(520, 531))},
    ),
    "kilo": Format(formats.opencode, idle="step_start"),
    "opencode": Format(formats.opencode, idle="step_start"),
    "pi": Format(
        formats.pi,
        idle="message_update message_start message_end tool_execution_update "
        "tool_execution_start tool_execution_end turn_start agent_end",
    ),
    "qwen": Format(formats.claude, formats.qwen_stderr, "user stream_event"),
}
