"""How an extension can fail the host."""

from __future__ import annotations

from .._display.text import printable

HANG = "process/answers"


class HostError(Exception):
    """The real host would stop here.

    Attributes:
        rule: The id of the specification's rule that was broken.
        detail: What happened.
        host_says: What the real host would print, in part.
    """

    def __init__(self, rule: str, detail: str, host_says: str = "", sent: bytes = b"") -> None:
        super().__init__(rule, detail)
        self.rule = rule
        self.detail = printable(detail, 2000)
        self.host_says = printable(host_says, 500)
        self._sent = excerpt(sent)
        self._stderr = ""
        self._where = ""

    def __str__(self) -> str:
        where = f"{self._where}: " if self._where else ""
        return f"{where}{self.detail} [{self.rule}]"


def excerpt(sent: bytes) -> str:
    return printable(sent[:5000].decode(errors="backslashreplace"), 400)
