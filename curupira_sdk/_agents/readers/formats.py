"""One pure function for each output format, from an event to the facts that it tells.

An event is a line of standard output, parsed as JSON. The few agents that tell something only on
standard error have a second function, for a line of that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .facts import (
    Called,
    Completed,
    Denied,
    Erred,
    Fact,
    Said,
    Thought,
    Used,
    at,
    items,
    members,
    number,
    sum_of,
    text,
    total,
)


def claude(event: object) -> Iterator[Fact]:
    """Qwen Code's format too."""
    kind = at(event, "type")
    if kind == "assistant" and not at(event, "parent_tool_use_id"):  # not a subagent's
        if code := text(event, "error"):
            status = number(event, "api_error_status")
            yield Erred(_words(at(event, "message")), status, code)
        else:
            yield from _message(at(event, "message"))
    elif kind == "system" and at(event, "subtype") == "api_retry":
        status, code = number(event, "error_status"), text(event, "error")
        words = f"API Error: {status} {code}" if status else "API Error: Connection error."
        yield Erred(words, status, code, tentative=True)
    elif kind == "result":
        yield from _claude_result(event)


def _claude_result(event: object) -> Iterator[Fact]:
    yield Used(_claude_tokens(event), number(event, "total_cost_usd"), so_far=True)
    for denial in items(event, "permission_denials"):
        yield Denied(tool=text(denial, "tool_name"))
    answer, subtype = text(event, "result"), text(event, "subtype")
    if at(event, "is_error") is True or subtype.startswith("error"):
        listed = "\n".join(map(text, items(event, "errors")))
        words = text(event, "error", "message") or listed or answer or subtype
        yield Erred(words, number(event, "api_error_status"))
    else:
        yield Said(answer)
        yield Completed()


def _claude_tokens(result: object) -> float | None:
    usage = at(result, "usage")
    cached = sum_of(usage, "cache_creation_input_tokens", "cache_read_input_tokens")
    own = number(usage, "total_tokens") or total(
        sum_of(usage, "input_tokens", "output_tokens"), cached
    )
    # Like the cost, these cover subagents too, and the earlier runs of a resumed conversation.
    names = "inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"
    whole = total(*(sum_of(model, *names) for model in members(result, "modelUsage").values()))
    return own and max(own, whole or 0)


def qwen_stderr(line: str) -> Iterator[Fact]:
    if found := re.match(r"Retrying in .*?: (\[API Error: .*)", line):
        yield Erred(found[1], tentative=True)


def codex(event: object) -> Iterator[Fact]:
    kind, item = at(event, "type"), at(event, "item")
    if kind == "item.started" and at(item, "type") == "command_execution":
        yield Called("shell", at(item, "command"))
    elif kind == "item.completed":
        yield from _codex_item(item)
    elif kind == "turn.completed":
        yield Used(sum_of(at(event, "usage"), "input_tokens", "output_tokens"), so_far=True)
        yield Completed()
    elif kind == "turn.failed":
        yield Erred(text(event, "error", "message"))
    elif kind == "error":
        words = text(event, "message")
        yield Erred(words, tentative=words.startswith("Reconnecting"))


def _codex_item(item: object) -> Iterator[Fact]:
    kind = text(item, "type")
    if kind == "agent_message":
        yield Said(text(item, "text"))
    elif kind == "reasoning":
        yield Thought()
    elif kind == "command_execution":
        # Its sandbox is not heard from: the command just fails, and at times has no event.
        if at(item, "exit_code") and "Read-only file system" in text(item, "aggregated_output"):
            yield Denied(tool="write")
    elif kind == "file_change":
        yield Called("edit", [text(change, "path") for change in items(item, "changes")])
    elif kind in ("mcp_tool_call", "web_search"):
        yield Called(text(item, "tool") or kind, at(item, "arguments") or at(item, "query"))


def codex_stderr(line: str) -> Iterator[Fact]:
    if "patch rejected: writing" in line:
        yield Denied(tool="edit")


def opencode(event: object) -> Iterator[Fact]:
    """Kilo's format too."""
    kind, part = at(event, "type"), at(event, "part")
    if kind == "text":
        yield Said(text(part, "text"))
    elif kind == "step_start":
        yield Thought()
    elif kind == "tool_use":
        yield Called(text(part, "tool"), at(part, "state", "input"))
        denials = "The user rejected permission", "The user has specified a rule"
        if text(part, "state", "error").startswith(denials):
            yield Denied(tool=text(part, "tool"))
    elif kind == "step_finish":
        used = at(part, "tokens")
        cached = sum_of(at(used, "cache"), "read", "write")
        parts = total(sum_of(used, "input", "output", "reasoning"), cached)
        yield Used(number(used, "total") or parts, number(part, "cost"))
    elif kind == "error":
        error = at(event, "error")
        words = text(error) or text(error, "data", "message") or text(error, "message")
        name = text(error, "name")
        yield Erred(words or name, number(error, "data", "statusCode"), name)


def gemini(event: object) -> Iterator[Fact]:
    kind = at(event, "type")
    if kind == "message" and at(event, "role") == "assistant":
        yield Said(text(event, "content"), piece=at(event, "delta") is True)
    elif kind == "tool_use":
        yield Called(text(event, "tool_name"), at(event, "parameters"), text(event, "tool_id"))
    elif kind == "tool_result":
        if at(event, "error", "type") in ("tool_not_registered", "policy_violation"):
            yield Denied(call=text(event, "tool_id"))
    elif kind == "error":
        yield Erred(text(event, "message"), tentative=at(event, "severity") == "warning")
    elif kind == "result":
        yield Used(number(event, "stats", "total_tokens"), so_far=True)
        if at(event, "status") == "error":
            yield Erred(text(event, "error", "message"), code=text(event, "error", "type"))


def gemini_stderr(line: str) -> Iterator[Fact]:
    if re.match(r"Attempt \d+ failed", line):
        yield Erred(line, tentative=True)


def copilot(event: object) -> Iterator[Fact]:
    kind, data = at(event, "type"), at(event, "data")
    if kind == "assistant.message":
        if not (at(data, "parentToolCallId") or at(event, "agentId")):  # not a subagent's
            yield Said(text(data, "content"))
    elif kind == "assistant.reasoning":
        yield Thought()
    elif kind == "tool.execution_start":
        yield Called(text(data, "toolName"), at(data, "arguments"), text(data, "toolCallId"))
    elif kind == "tool.execution_complete" and at(data, "error", "code") == "denied":
        yield Denied(call=text(data, "toolCallId"))
    elif kind == "session.error":
        yield Erred(text(data, "message"), number(data, "statusCode"), text(data, "errorType"))


def pi(event: object) -> Iterator[Fact]:
    """A turn has one message of the model's. Three kinds of event repeat it, so one is read."""
    kind, message = at(event, "type"), at(event, "message")
    if kind == "compaction_end":
        yield _pi_usage(at(event, "result", "usage"))
    elif kind == "turn_end" and at(message, "role") == "assistant":
        yield from _message(message)
        yield _pi_usage(at(message, "usage"))
        if (stop := text(message, "stopReason")) in ("error", "aborted"):
            yield Erred(text(message, "errorMessage") or f"The request ended as {stop}.")
        else:
            yield Completed()


def _pi_usage(usage: object) -> Used:
    return Used(number(usage, "totalTokens"), number(usage, "cost", "total"))


def cursor(event: object) -> Iterator[Fact]:
    """From Cursor's documentation: this agent has not been run."""
    kind = at(event, "type")
    if kind == "assistant":
        yield from _message(at(event, "message"))
    elif kind == "tool_call":
        for name, call in members(event, "tool_call").items():
            if not name.endswith("ToolCall"):
                continue
            tool = name.removesuffix("ToolCall")
            if at(event, "subtype") == "started":
                yield Called(tool, at(call, "args"))
            elif members(call, "result").keys() & {"rejected", "writePermissionDenied"}:
                yield Denied(tool=tool)
    elif kind == "result":  # its text is all the messages, run together
        names = "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"
        yield Used(sum_of(at(event, "usage"), *names), so_far=True)
        yield Erred(text(event, "result")) if at(event, "is_error") is True else Completed()


def error_line(line: str) -> Iterator[Fact]:
    """Cursor has no event for an error, and Copilot none for one that comes before its session."""
    if re.match(r"\w*Error: ", line):
        yield Erred(line, tentative=True)


def _message(message: object) -> Iterator[Fact]:
    yield Said(_words(message))
    for block in items(message, "content"):
        if at(block, "type") in ("tool_use", "toolCall"):
            yield Called(text(block, "name"), at(block, "input") or at(block, "arguments"))
        elif at(block, "type") == "thinking":
            yield Thought()


def _words(message: object) -> str:
    blocks = items(message, "content")
    return "\n".join(text(block, "text") for block in blocks if at(block, "type") == "text")
