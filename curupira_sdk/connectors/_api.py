"""Requests to one web API, whose credentials go nowhere else."""

from __future__ import annotations

import weakref
from collections.abc import Container, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx

from .. import RetryLater

_MOST_REDIRECTS = 3
_tls = cache(httpx.create_ssl_context)  # or every client would load the certificates again


class Refusal(RuntimeError):
    """An answer that will be the same next time."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """A client for a JSON API, which waits out rate limits and outages, and explains refusals.

    It sends nothing outside `address`, even when the service redirects it there.

    Args:
        address: What every path is added to, such as `https://example.com/api/v2`.
        name: The service's name, for messages.
        advice: What to check when the service refuses, such as "Check `site` and ACME_TOKEN".
        auth: A user's name and password, for Basic authentication.
        headers: Sent with every request.
    """

    def __init__(
        self,
        address: str,
        name: str,
        advice: str = "Check the settings and the token",
        *,
        auth: tuple[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._address, self._name, self._advice = httpx.URL(address.rstrip("/") + "/"), name, advice
        if self._address.scheme not in ("http", "https"):
            raise ValueError(f"{name}'s address must begin with https://, and {address!r} does not")
        self._http = httpx.Client(auth=auth, headers=headers, timeout=30, verify=_tls())
        weakref.finalize(self, self._http.close)

    def get(self, path: str, **query: str | int) -> Any:
        """The JSON at `path`, or None if the service answers that there is nothing there."""
        response = self.request("GET", path, params=query or None, allow=(404, 410))
        return response.json() if response.is_success else None

    def request(
        self, method: str, path: str, *, allow: Container[int] = (), **options: Any
    ) -> httpx.Response:
        """Send a request, with httpx's options such as `json=` and `params=`.

        A rate limit or an outage raises `RetryLater`. Any other failure raises `RuntimeError`,
        unless its status is in `allow`.
        """
        url = httpx.URL(f"{self._address}{path.removeprefix('/')}")
        asked = f"{method} /{path.removeprefix('/').partition('?')[0]}"
        for _ in range(_MOST_REDIRECTS):
            if not str(url).startswith(str(self._address)):
                elsewhere = url.copy_with(query=None)
                raise Refusal(f"{self._name} leads away, to {elsewhere}. {self._advice}.", 0)
            try:
                response = self._http.request(method, url, **options)
            except httpx.TransportError as error:
                raise RetryLater(None, f"{self._name} did not answer {asked}: {error!r}") from None
            if not response.has_redirect_location:
                break
            # As for a renamed repository. Left to httpx, a POST would become a GET.
            url, options = url.join(response.headers["Location"]), options | {"params": None}
        answered = f"{self._name} answered {response.status_code} to {asked}"
        if _will_pass(response):
            raise RetryLater(_wait(response), answered)
        if not response.is_success and response.status_code not in allow:
            message = f"{answered}. {self._advice}: {response.text[:300]}"
            raise Refusal(message, response.status_code)
        return response


def time_of(response: httpx.Response) -> datetime:
    """By the server's clock, so that this machine's does not matter."""
    date = response.headers.get("Date")
    return parsedate_to_datetime(date) if date else datetime.now(UTC)


def _will_pass(response: httpx.Response) -> bool:
    if response.status_code == 403:
        return _wait(response) is not None or "rate limit" in response.text.lower()
    is_outage = response.is_server_error and response.status_code != 501
    return is_outage or response.status_code in (408, 429)


def _wait(response: httpx.Response) -> str | float | None:
    headers = response.headers
    if "Retry-After" in headers:
        return headers["Retry-After"]
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time_of(response).timestamp(), 0) + 1
    return None
