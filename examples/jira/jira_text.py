"""Jira's rich text (the Atlassian Document Format) to and from plain text."""

from datetime import UTC, datetime
from typing import Any

from curupira_sdk.connectors import Note
from curupira_sdk.framing import log

Node = dict[str, Any]

_INLINE_CONTENT = ("paragraph", "heading", "codeBlock", "caption", "decisionItem", "taskItem")
_LISTS = ("bulletList", "orderedList", "taskList", "decisionList")


def document(note: Note) -> Node:
    def block(kind: str, text: str, **more: Any) -> Node:
        return {"type": kind, "content": [{"type": "text", "text": text, **more}]}

    blocks = [block("paragraph", text) for text in note.text.split("\n\n")]
    if note.link:
        link = {"type": "link", "attrs": {"href": note.link}}
        blocks.append(block("paragraph", note.link, marks=[link]))
    if note.quoted:
        blocks.append(block("codeBlock", note.quoted))
    return {"type": "doc", "version": 1, "content": blocks}


def plain_text(node: Node | None) -> str:
    """Any program can write a description, and one odd node must not stop the host."""
    try:
        return _text(node) if node else ""
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        log(f"A part of a description cannot be read, and is left out: {error!r}")
        return "[unreadable]"


def _text(node: Node) -> str:
    kind, attributes = node.get("type"), node.get("attrs") or {}
    children = node.get("content") or []
    parts = [plain_text(child) for child in children]
    if kind == "text":
        return _marked(node["text"], node.get("marks") or [])
    if kind == "hardBreak":
        return "\n"
    if kind == "date":
        # The editor writes milliseconds and the documents show seconds. 1e11 is 1973 in the one,
        # and the year 5138 in the other.
        time = float(attributes["timestamp"])
        return f"{datetime.fromtimestamp(time if abs(time) < 1e11 else time / 1000, UTC):%Y-%m-%d}"
    if kind in ("taskItem", "blockTaskItem"):
        box = "[x] " if attributes.get("state") == "DONE" else "[ ] "
        return box + ("" if kind == "taskItem" else "\n").join(parts)
    if kind in _INLINE_CONTENT:
        return "".join(parts)
    if kind in _LISTS:
        lines, first = [], attributes.get("order")
        for index, part in enumerate(parts):
            number = index + (int(first) if isinstance(first, (int, float)) else 1)
            bullet = f"{number}. " if kind == "orderedList" else "- "
            nested = children[index].get("type") == "taskList"  # it stands beside its parent task
            lines.append(("  " if nested else bullet) + part.replace("\n", "\n  "))
        return "\n".join(lines)
    if kind == "tableRow":
        return " | ".join(parts)
    if parts:
        gap = "\n" if kind in ("listItem", "table") else "\n\n"
        return gap.join(filter(None, [attributes.get("title"), *parts]))
    return _label(attributes)


def _marked(text: str, marks: list[Node]) -> str:
    links = [mark["attrs"]["href"] for mark in marks if mark["type"] == "link"]
    text += "".join(f" ({link})" for link in links if link != text)
    return f"[struck out: {text}]" if any(mark["type"] == "strike" for mark in marks) else text


def _label(attributes: Node) -> str:
    """A mention, emoji, status, picture or link card. A card may hold JSON-LD as `data`."""
    facts = attributes | (attributes.get("data") or {})
    name = facts.get("text") or facts.get("shortName") or facts.get("name") or facts.get("alt")
    url = facts.get("url") or facts.get("@id")
    return f"{name} ({url})" if name and url else str(name or url or "")
