"""Reading GitHub within its hourly limit, against which an answer of 304 does not count."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any
from urllib.parse import urlencode, urlsplit

from .. import RetryLater, Scratch, Secret
from ._api import Api, time_of

PAGE = 100


def addresses(site: str) -> tuple[str, str]:
    """Of the REST API, and of the folder that holds `graphql`."""
    url = urlsplit(site.rstrip("/"))
    host = (url.hostname or "").removeprefix("www.").removeprefix("api.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}"
    return f"{url.geturl()}/api/v3", f"{url.geturl()}/api"


class GitHubApi:
    """Addresses stay the same from round to round, so that their ETags can be used again."""

    def __init__(self, site: str, token: Secret, *, preview: bool) -> None:
        self._rest, self._graphql = addresses(site)
        self._headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {token.get_secret_value()}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self._api, self._kept, self._preview = self._client(self._rest), Scratch("github"), preview
        self._time: datetime | None = None

    @property
    def time(self) -> datetime:
        """That of GitHub's first answer."""
        assert self._time
        return self._time

    def get(self, path: str, **query: str | int) -> Any:
        return self._read(path, query)["body"]

    def pages(self, path: str, member: str = "", **query: str | int) -> Iterator[Any]:
        for number in count(1):
            page = self._read(path, query | {"per_page": PAGE, "page": number})
            found = page["body"][member] if member else page["body"]
            yield from found
            # A full page stays the same when a next one begins, and a 304 need not tell of that.
            if not found or (len(found) < PAGE and not page["more"]):
                return

    def post(self, path: str, body: Any) -> Any:
        return self._api.request("POST", path, json=body).json()

    def query(self, document: str, **variables: str | int) -> Any:
        asked = {"query": document, "variables": variables}
        answer = self._client(self._graphql).request("POST", "graphql", json=asked).json()
        if errors := answer.get("errors"):
            said = "GitHub answered: " + "; ".join(error.get("message", "") for error in errors)
            # A fault of GitHub's own has no type.
            if all(error.get("type", "RATE_LIMIT").startswith("RATE_LIMIT") for error in errors):
                raise RetryLater(60, said)
            raise RuntimeError(said)
        return answer["data"]

    def _read(self, path: str, query: dict[str, str | int]) -> Any:
        path += f"?{urlencode(query)}" if query else ""
        key = f"{self._headers['Authorization']} {self._rest}{path}"
        kept: Any = self._kept.get(key)
        headers = {"If-None-Match": kept["etag"]} if kept else {}
        response = self._api.request("GET", path, headers=headers, allow=(304,) if kept else ())
        self._time = self._time or time_of(response)
        if response.status_code != 304:
            etag = response.headers.get("ETag")
            kept = {"etag": etag, "body": response.json(), "more": "next" in response.links}
            if etag and not self._preview:
                self._kept.put(key, kept)
        return kept

    def _client(self, address: str) -> Api:
        advice = "Check `site`, `repo`, and the rights of GITHUB_TOKEN"
        return Api(address, "GitHub", advice, headers=self._headers)
