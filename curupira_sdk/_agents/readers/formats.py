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
    Paused,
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

_OUT_OF_TOKENS = "The model was cut off at its limit on output tokens."
_BLOCKED = "The model's service blocked its answer."
_NO_ANSWER = "The agent ended without the model's answer, as it does when its context is full."
# By the reason for which the model's last message ended, in each agent's words.
CUT_OFF = {
    **dict.fromkeys(("length", "max_tokens"), _OUT_OF_TOKENS),
    **dict.fromkeys(("content-filter", "content_filter", "refusal"), _BLOCKED),
    "model_context_window_exceeded": "The model was cut off, because its context is full.",
    "tool-calls": "The agent ended after calling a tool, as it does when a permission is refused.",
    "error": "The model's last step ended in an error.",
}
# Claude's names for the kinds of token, in a model's usage and in a result's, and their prices
# relative to one another.
_CLAUDE_TOKENS = (
    ("inputTokens", "input_tokens", 1),
    ("outputTokens", "output_tokens", 5),
    ("cacheCreationInputTokens", "cache_creation_input_tokens", 1.25),
    ("cacheReadInputTokens", "cache_read_input_tokens", 0.1),
)
_OPENCODE_DENIALS = (
    *("The user rejected permission", "The user has specified a rule"),
    *("This non-interactive run cannot ask the user for permission", "Permission denied: edit"),
)


def claude(event: object) -> Iterator[Fact]:
    kind = at(event, "type")
    if kind == "assistant" and not at(event, "parent_tool_use_id"):  # not a subagent's
        if code := text(event, "error"):
            status = number(event, "api_error_status")
            yield Erred(_words(at(event, "message")), status, code, text(event, "api_error"))
        else:
            yield from _message(at(event, "message"))
    elif kind == "system" and at(event, "subtype") == "api_retry":
        status, code = number(event, "error_status"), text(event, "error")
        words = f"API Error: {status} {code}" if status else "API Error: Connection error."
        yield Erred(words, status, code, tentative=True)
    elif kind == "result":
        yield from _claude_result(event)


def _claude_result(event: object) -> Iterator[Fact]:
    yield _claude_usage(event)
    for denial in items(event, "permission_denials"):
        yield Denied(tool=text(denial, "tool_name"))
    answer, subtype = text(event, "result"), text(event, "subtype")
    ending = text(event, "terminal_reason")
    if at(event, "is_error") is True or subtype.startswith("error"):
        listed = "\n".join(map(text, items(event, "errors")))
        words = text(event, "error", "message") or listed or answer or subtype
        yield Erred(words, number(event, "api_error_status"), text(event, "api_error"), ending)
    elif ending not in ("", "completed", "stop_hook_prevented"):  # that hook runs after the work
        yield Said(answer)
        yield Erred(f"The agent was stopped before it had finished: {ending}.", None, ending)
    else:
        yield Said(answer)
        yield Completed()
        yield Paused(CUT_OFF.get(text(event, "stop_reason"), ""))


def _claude_usage(result: object) -> Used:
    """`usage` covers the main agent since the last result. The cost and `modelUsage` also cover
    subagents, and the earlier runs of a resumed conversation."""
    usage, cost = at(result, "usage"), number(result, "total_cost_usd")
    models = members(result, "modelUsage").values()
    main = total(*(number(usage, name) for _, name, _ in _CLAUDE_TOKENS))
    whole = total(*map(_claude_tokens, models))
    if isinstance(new := at(result, "model_usage_since_last_result"), dict):
        costs = (number(model, "costUSD") for model in new.values())
        own = Used(total(0, *map(_claude_tokens, new.values())), total(0, *costs))
    elif cost and whole and whole > (main or 0):  # an older version: the main agent's share
        share = sum(price * (number(usage, name) or 0) for _, name, price in _CLAUDE_TOKENS)
        of = sum(
            price * (number(model, name) or 0)
            for model in models
            for name, _, price in _CLAUDE_TOKENS
        )
        own = Used(main, cost * share / max(of, share, 1), partial=True)
    else:
        own = Used(main, cost)
    tokens = main and max(main, whole or 0)
    return Used(tokens or own.tokens, cost, so_far=True, own=own)


def _claude_tokens(model: object) -> float | None:
    return total(*(number(model, name) for name, _, _ in _CLAUDE_TOKENS))


def qwen(event: object) -> Iterator[Fact]:
    """Claude's format, but for the tokens and for how it ends at its limit on them: it asks the
    model nothing more, and reports a success. A model that merely says nothing is asked again."""
    kind, subtype = at(event, "type"), at(event, "subtype")
    for fact in claude(event):
        if not isinstance(fact, Used | Paused):
            yield fact
        if isinstance(fact, Called):
            yield Paused(_NO_ANSWER)
    if kind == "assistant":
        yield Used(_qwen_tokens(at(event, "message", "usage")))
    elif kind == "system" and subtype in ("init", "retry"):
        yield Paused(_NO_ANSWER if subtype == "init" else "")
    elif kind == "result":
        yield Used(_qwen_tokens(at(event, "usage")), so_far=True)


def _qwen_tokens(usage: object) -> float | None:
    return number(usage, "total_tokens") or sum_of(usage, "input_tokens", "output_tokens")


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
    """Both versions' format, and Kilo's. `step_start` tells nothing, since OpenCode 2 prints it
    before it has asked the model."""
    kind, part = at(event, "type"), at(event, "part")
    if kind == "text":
        yield Said(text(part, "text"))
    elif kind == "tool_use":
        yield Called(tool := text(part, "tool"), at(part, "state", "input"))
        if text(part, "state", "error").startswith(_OPENCODE_DENIALS):
            yield Denied(tool=tool)
        if tool in ("task", "subagent"):  # none of a subagent's steps is printed
            yield Used(None, partial=True)
    elif kind == "step_finish":
        used = at(part, "tokens")
        cached = sum_of(at(used, "cache"), "read", "write")
        parts = total(sum_of(used, "input", "output", "reasoning"), cached)
        yield Used(number(used, "total") or parts, number(part, "cost"))
        yield Paused(CUT_OFF.get(text(part, "reason"), ""))
    elif kind == "error":
        error = at(event, "error")
        words = text(error) or text(error, "data", "message") or text(error, "message")
        name = text(error, "name") or text(error, "type")
        status = number(error, "data", "statusCode") or number(error, "status")
        if name == "unknown" and words.startswith("Transport: "):  # as when it is being killed
            words = "OpenCode lost touch with its own server."  # which is not the model's service
        yield Erred(words or name, status, name)


def opencode_stderr(line: str) -> Iterator[Fact]:
    """A subagent's denial shows only here."""
    if "permission requested: edit (" in line:
        yield Denied(tool="edit")


def gemini(event: object) -> Iterator[Fact]:
    """When its context is full it asks the model nothing more, and reports a success."""
    kind = at(event, "type")
    if kind == "message" and at(event, "role") == "assistant":
        yield Said(text(event, "content"), piece=at(event, "delta") is True)
    elif kind == "message":
        yield Paused(_NO_ANSWER)
    elif kind == "tool_use":
        yield Called(text(event, "tool_name"), at(event, "parameters"), text(event, "tool_id"))
    elif kind == "tool_result":
        if at(event, "error", "type") in ("tool_not_registered", "policy_violation"):
            yield Denied(call=text(event, "tool_id"))
        yield Paused(_NO_ANSWER)
    elif kind == "error":
        words = text(event, "message")
        warning = at(event, "severity") == "warning" and not words.startswith("Loop detected")
        yield Erred(words, tentative=warning)
    elif kind == "result":
        yield Used(number(event, "stats", "total_tokens"))
        if at(event, "status") == "error":
            yield Erred(text(event, "error", "message"), None, text(event, "error", "type"))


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
            yield Paused(CUT_OFF.get(stop, ""))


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
        yield Used(sum_of(at(event, "usage"), *names))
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
