from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import httpx

from curupira_sdk import Curupira, Scratch, Secret

app = Curupira(name="acme", version="1.0.0")


# --8<-- [start:settings]
@dataclass
class Board:
    site: str
    column: str = "Ready"
    token: Secret = Secret.env("BOARD_TOKEN")

    def __post_init__(self) -> None:
        if not self.site.startswith("http"):
            raise ValueError("site must be an address, such as https://boards.example.com")


@dataclass
class Email:
    kind: Literal["email"]
    to: str


@dataclass
class Chat:
    kind: Literal["chat"]
    room: str
    token: Secret = Secret.env("CHAT_TOKEN")


@app.trigger(settings=Board, key="id", scope="site")
def cards(board: Board, notify: Email | Chat | None = None) -> Iterator[dict[str, Any]]:
    yield from get(f"{board.site}/columns/{board.column}/cards", board.token)


@app.on_finished(cards)
def report(card: dict[str, Any], board: Board, notify: Email | Chat | None) -> None:
    print(f"Card {card['id']} of {board.site} is done. Telling {notify or 'nobody'}.")
    # --8<-- [end:settings]


# --8<-- [start:scratch]
def get(url: str, token: Secret) -> Any:
    replies = Scratch("acme-boards")
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"}
    if earlier := replies.get(url):
        headers["If-None-Match"] = earlier["etag"]
    response = httpx.get(url, headers=headers)
    if response.status_code == httpx.codes.NOT_MODIFIED:
        return earlier["body"]
    body = response.raise_for_status().json()
    if "ETag" in response.headers:
        replies.put(url, {"etag": response.headers["ETag"], "body": body})
    return body
    # --8<-- [end:scratch]


if __name__ == "__main__":
    app.run()
