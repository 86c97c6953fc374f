"""As much of Gitea's API as the extension uses. Each instance serves one round or one hook."""

import re
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from itertools import count
from typing import Any, Self
from urllib.parse import quote

import httpx

from curupira_sdk import RetryLater, Secret


class Gitea:
    def __init__(self, site: str, repo: str, token: Secret) -> None:
        self.site, self.token = site.rstrip("/"), token
        self._repo = f"/repos/{quote(repo)}"
        headers = {"Authorization": f"token {token.get_secret_value()}"}
        self._http = httpx.Client(headers=headers, timeout=30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, allow: int = 200, **options: Any) -> httpx.Response:
        """`path` starts from the repository."""
        response = self._send(method, self._repo + path, **options)
        # A renamed repository redirects. Left to httpx, that would turn a POST into a GET.
        if moved := re.search(r"/api/v1(/repos/[^/]+/[^/?]+)", _redirect(response)):
            self._repo = moved[1]
            response = self._send(method, self._repo + path, **options)
        return _checked(response, allow)

    def time(self) -> datetime:
        """The server's, so this machine's clock does not matter."""
        return parsedate_to_datetime(self._account.headers["Date"])

    @cached_property
    def bot(self) -> str:
        return str(self._account.json()["login"])

    @cached_property
    def repository(self) -> Any:
        return self.call("GET", "").json()

    @cached_property
    def open_pulls(self) -> list[Any]:
        """The bot's own. A server that does not know `poster` gives everyone's."""
        pulls = self.pages("/pulls", state="open", poster=self.bot)
        return [pull for pull in pulls if login(pull) == self.bot]

    def issue(self, number: int) -> Any:
        """None if it was deleted."""
        response = self.call("GET", f"/issues/{number}", allow=404)
        # A repository that the token may no longer see answers 404 too, and that is an error.
        return response.json() if self.repository and response.is_success else None

    def issues(self, since: datetime | None) -> dict[int, Any]:
        """Those that have changed, or at first the open ones. Gitea's own filter by label is
        not used: it minds letter case, and finds nothing if two labels share the name."""
        if since:  # closed ones too, or one that closed between two pages would hide another
            changed = self.pages("/issues", type="issues", state="all", since=since.isoformat())
            return {issue["number"]: issue for issue in changed}
        twice = (one for _ in range(2) for one in self.pages("/issues", type="issues"))
        return {issue["number"]: issue for issue in twice}  # for the same reason

    def timeline(self, number: int) -> list[Any]:
        return list(self.pages(f"/issues/{number}/timeline", counted=False))

    def failed_checks(self, commit: str) -> list[Any]:
        checks = self.pages(f"/commits/{commit}/status", member="statuses")
        return [check for check in checks if check["status"] in ("failure", "error")]

    def pages(
        self, path: str, *, counted: bool = True, member: str = "", **query: str
    ) -> Iterator[Any]:
        """Not every route has a `Link` header, or counts more than the page that it gives."""
        seen = 0
        for page in count(1):
            response = self.call("GET", path, params={**query, "limit": 50, "page": page})
            found = (response.json()[member] if member else response.json()) or []
            yield from found
            seen += len(found)
            total = float(response.headers.get("X-Total-Count", "inf"))
            if not found or (counted and seen >= total):
                return

    @cached_property
    def _account(self) -> httpx.Response:
        return _checked(self._send("GET", "/user"))

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._http.request(method, f"{self.site}/api/v1{path}", **options)


def login(thing: Any) -> str:
    """Of the author of an event, a comment, a review or a pull request."""
    return str((thing["user"] or {}).get("login", ""))


def when(thing: Any, member: str = "created_at") -> datetime:
    return datetime.fromisoformat(thing[member])


def _redirect(response: httpx.Response) -> str:
    return response.headers.get("Location", "") if response.is_redirect else ""


def _checked(response: httpx.Response, allow: int = 200) -> httpx.Response:
    path = response.url.path.partition("/api/v1")[2]
    answered = f"Gitea answered {response.status_code} to {response.request.method} {path}"
    if response.status_code == 429 or response.is_server_error:
        raise RetryLater(response.headers.get("Retry-After"), answered)
    if not response.is_success and response.status_code != allow:
        advice = "Check `site`, `repo`, and the rights of GITEA_TOKEN"
        raise RuntimeError(f"{answered}. {advice}: {_redirect(response) or response.text[:300]}")
    return response
