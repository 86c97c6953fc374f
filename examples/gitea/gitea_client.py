"""As much of Gitea's API as the extension uses."""

from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, Self
from urllib.parse import quote

import httpx

from curupira_sdk import RetryLater, Secret


class Gitea:
    def __init__(self, site: str, repo: str, token: Secret) -> None:
        self._api, self._repo = f"{site.rstrip('/')}/api/v1", f"/repos/{quote(repo)}"
        headers = {"Authorization": f"token {token.get_secret_value()}"}
        self._http = httpx.Client(headers=headers, timeout=30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """`path` starts from the repository."""
        return self._request(method, self._repo + path, **options)

    def account_and_time(self) -> tuple[str, datetime]:
        """The time is the server's, so this machine's clock does not matter."""
        response = self._request("GET", "/user")
        return response.json()["login"], parsedate_to_datetime(response.headers["Date"])

    def issues(self, since: datetime | None, label: str) -> list[Any]:
        """Those that have changed, or at first those with the label. The oldest comes first."""
        # Pages go by position, so an issue that left the list in mid-reading would hide another.
        # Hence closed issues are listed too, and after the first reading those with no label.
        query = {"type": "issues", "state": "all", "limit": 50}
        query |= {"since": since.isoformat()} if since else {"labels": label}
        found = {issue["number"]: issue for issue in self._pages("/issues", query)}
        return [found[number] for number in sorted(found)]

    def events(self, number: int, by: list[str]) -> list[Any]:
        """What these users did on an issue. With no page asked for, Gitea gives them all."""
        response = self.call("GET", f"/issues/{number}/timeline", allow=404)  # 404: just deleted
        events = (response.json() or []) if response.is_success else []
        logins = {login.lower() for login in by}
        return [one for one in events if one["user"] and one["user"]["login"].lower() in logins]

    def _pages(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        for page in count(1):
            response = self.call("GET", path, params=query | {"page": page})
            yield from response.json()
            if "next" not in response.links:
                return

    def _request(self, method: str, path: str, allow: int = 200, **options: Any) -> httpx.Response:
        response = self._http.request(method, self._api + path, **options)
        answered = f"Gitea answered {response.status_code} to {method} {path}"
        if response.status_code == 429 or response.is_server_error:
            raise RetryLater(response.headers.get("Retry-After"), answered)
        if not response.is_success and response.status_code != allow:
            advice = "Check `site`, `repo`, and the rights of GITEA_TOKEN"
            raise RuntimeError(f"{answered}. {advice}: {response.text[:300]}")
        return response
