"""OAuth with a refresh token that works once. tests/docs/test_recipes.py runs it."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import NamedTemporaryFile

import httpx
from filelock import FileLock
from platformdirs import user_state_path

from curupira_sdk import Curupira, RetryLater, Secret

app = Curupira(name="acme-tickets", version="1.0.0")


# --8<-- [start:token]
def access_token(site: str, client_id: str, client_secret: Secret) -> str:
    file = user_state_path("acme-tickets", ensure_exists=True) / "tokens.json"
    with FileLock(file.with_suffix(".lock")):  # only one process may spend the refresh token
        tokens = json.loads(file.read_bytes()) if file.exists() else {}
        if tokens.get("expires", 0) > time.time() + 60:
            return str(tokens["access_token"])
        log_in = f'Log in, and write {{"refresh_token": "..."}} to {file}'
        if "refresh_token" not in tokens:
            raise PermissionError(f"There is no refresh token. {log_in}")
        response = httpx.post(
            f"{site}/oauth/token",
            auth=(client_id, client_secret.get_secret_value()),
            data={"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]},
            timeout=30,
        )
        if response.status_code == 429 or response.is_server_error:
            raise RetryLater(response.headers.get("Retry-After"), "the login service is busy")
        if not response.is_success:
            raise PermissionError(f"The token or the client's secret was refused. {log_in}")
        fresh = response.json()
        tokens |= fresh | {"expires": time.time() + float(fresh.get("expires_in", 300))}
        # Only its owner can read a temporary file, and a crash cannot leave half of a rename.
        with NamedTemporaryFile("w", dir=file.parent, delete=False) as new:
            json.dump(tokens, new)
            new.flush()
            os.fsync(new.fileno())
        os.replace(new.name, file)
        return str(tokens["access_token"])
        # --8<-- [end:token]


# --8<-- [start:trigger]
@dataclass
class Ticket:
    id: int
    title: str


@app.trigger(key="id", scope="site", retry_on=httpx.TransportError)
def tickets(
    site: str, client_id: str, client_secret: Secret = Secret.env("ACME_CLIENT_SECRET")
) -> Iterator[Ticket]:
    """Open tickets."""
    headers = {"Authorization": f"Bearer {access_token(site, client_id, client_secret)}"}
    for found in httpx.get(f"{site}/tickets", headers=headers).raise_for_status().json():
        yield Ticket(found["id"], found["title"])
        # --8<-- [end:trigger]


if __name__ == "__main__":
    app.run()
