"""What of a line need be parsed, since parsing it all would cost more than passing it on.

Most of a stream is what tools gave back. Each function returns a line without that, or nothing.
They rely on how the agents write their JSON; a line that is written otherwise stays whole.
"""

from __future__ import annotations


def _opening(kinds: str) -> tuple[bytes, ...]:
    return tuple(b'{"type":"%s"' % kind for kind in kinds.encode().split())


_CLAUDE = _opening("user stream_event thinking")
_COPILOT = _opening(
    "assistant.message_delta assistant.reasoning_delta assistant.tool_call_delta user.message "
    "assistant.turn_start assistant.turn_end tool.execution_partial_result"
)
_OPENCODE = (b'"error"', b'"tool":"task"', b'"tool":"subagent"')
_PI = _opening(
    "message_update message_start message_end tool_execution_update tool_execution_start "
    "tool_execution_end turn_start agent_end"
)


def claude(line: bytes) -> bytes:
    """Qwen's and Cursor's too."""
    return b"" if line.startswith(_CLAUDE) else line


def codex(line: bytes) -> bytes:
    ended = line.startswith(b'{"type":"item.completed"') and b'"command_execution"' in line[:100]
    return b"" if ended and b"Read-only file system" not in line else line


def copilot(line: bytes) -> bytes:
    ended = line.startswith(b'{"type":"tool.execution_complete"')
    return b"" if line.startswith(_COPILOT) or (ended and b'"denied"' not in line) else line


def gemini(line: bytes) -> bytes:
    plain = line.startswith(b'{"type":"tool_result"') and b'"error"' not in line
    return b'{"type":"tool_result"}' if plain else line


def opencode(line: bytes) -> bytes:
    plain = line.startswith(b'{"type":"tool_use"') and not any(map(line.__contains__, _OPENCODE))
    return b'{"type":"tool_use"}' if plain else line


def pi(line: bytes) -> bytes:
    if line.startswith(_PI):
        return b""
    if line.startswith(b'{"type":"turn_end"') and line.endswith(b"}]}"):
        head, found, _ = line.partition(b'},"toolResults":[{"role":"toolResult"')
        return head + b"}}" if found else line
    return line
