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
        where: The request, or the prompt, at which it happened.
        sent: The start of what the extension sent.
        stderr: The last lines that a real process wrote to stderr.
    """

    def __init__(self, rule: str, detail: str, host_says: str = "", sent: bytes = b"") -> None:
        super().__init__(rule, detail)
        self.rule = rule
        self.detail = printable(detail, 2000)
        self.host_says = printable(host_says, 500)
        self.sent = printable(sent[:5000].decode(errors="backslashreplace"), 400)
        self.stderr = ""
        self.where = ""

    def __str__(self) -> str:
        where = f"{self.where}: " if self.where else ""
        return f"{where}{self.detail} [{self.rule}]"
