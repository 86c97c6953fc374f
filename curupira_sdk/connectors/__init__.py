"""From a ticket in any tracker to a pull request on GitHub or Gitea.

It needs the extra `connectors`.
"""

from __future__ import annotations

from dataclasses import is_dataclass

try:
    from ._api import Api
except ModuleNotFoundError as missing:
    _advice = 'In the dependencies of your pyproject.toml, write "curupira-sdk[connectors]".'
    raise ModuleNotFoundError(f"{missing}. {_advice}", name=missing.name) from None

from .. import Curupira, RegistrationError
from ._settings import GiteaIssues, GitHubIssues
from ._tracker import Note, Stage, Ticket, Tracker

__all__ = ["Api", "GitHubIssues", "GiteaIssues", "Note", "Stage", "Ticket", "Tracker", "connect"]


def connect(
    app: Curupira, tracker: type[Tracker | GitHubIssues | GiteaIssues], *, alias: str = "issues"
) -> None:
    """Give `app` a trigger for a tracker's tickets, and the hooks that deliver the work on them.

    Args:
        app: The extension.
        tracker: Your subclass of `Tracker`, whose automations gain the setting `forge`. Or
            `GitHubIssues` or `GiteaIssues`, for a forge's own issues.
        alias: The trigger's name.
    """
    is_ours = isinstance(tracker, type) and issubclass(
        tracker, (Tracker, GitHubIssues, GiteaIssues)
    )
    if not (is_ours and is_dataclass(tracker)):
        raise RegistrationError(
            f"connect() takes a subclass of Tracker that has @dataclass, and not {tracker!r}."
        )
    if missing := sorted(tracker.__abstractmethods__):
        raise RegistrationError(f"{tracker.__name__} lacks the methods {', '.join(missing)}.")
    if issubclass(tracker, Tracker):
        from . import _tickets

        _tickets.register(app, tracker, alias)
    else:
        from . import _issues

        _issues.register(app, tracker, alias)
