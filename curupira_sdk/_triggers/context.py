"""What a trigger or a hook may ask for by annotation, besides its settings."""

from __future__ import annotations


class Poll:
    """Annotate a trigger's parameter with this to learn about the round. It is no setting.

    Attributes:
        preview: True in a dry run, which must change nothing.
        limit: The most items that the host takes in this round.
        repository: The automation's `repository`, an alias from the host's settings.
    """

    __slots__ = ("limit", "preview", "repository")

    def __init__(self, *, preview: bool = False, limit: int = 100, repository: str = "") -> None:
        self.preview = preview
        self.limit = limit
        self.repository = repository

    def __repr__(self) -> str:
        return f"Poll(preview={self.preview}, limit={self.limit}, repository={self.repository!r})"
