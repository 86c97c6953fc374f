"""Any text in a PostgreSQL column, which holds no NUL and only what its encoding has.

Text that the column can hold is stored as it is. Any other character is written as DEL,
`U+`, its number in hex, and `;`. This is a stored format: it must read the same for ever.
"""

from __future__ import annotations

import re

_CODE = "U\\+((?:10|[0-9A-F])?[0-9A-F]{4});"
_ESCAPED = re.compile(f"\x7f{_CODE}")
_DOUBTFUL = re.compile(f"[^\x01-\x7f]|\x7f(?={_CODE})")


def escape(text: str, codec: str) -> str:
    if text.isascii() and text.isprintable():
        return text

    def holds(part: str) -> bool:
        # There and back, since some codecs give two characters the same bytes.
        same = part.encode(codec, "replace").decode(codec, "replace") == part
        return same and "\0" not in part and "\x7f" not in part

    if holds(text):
        return text
    return _DOUBTFUL.sub(lambda c: c[0] if holds(c[0]) else f"\x7fU+{ord(c[0]):04X};", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "\x7f" in text else text
