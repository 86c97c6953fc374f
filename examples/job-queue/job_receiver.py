"""Takes signed webhooks, and queues them as jobs."""

import argparse
import hmac
import json
import os
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# --8<-- [start:receiver]
MOST_BYTES = 100_000  # a job must fit in a prompt
TABLE = """CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT NOT NULL, done INTEGER NOT NULL DEFAULT 0
)"""


class Receiver(ThreadingHTTPServer):
    def __init__(self, database: Path, secret: str, port: int) -> None:
        self.database, self.secret = database, secret.encode()
        self.write(TABLE)
        super().__init__(("127.0.0.1", port), Handler)

    def write(self, sql: str, *values: str) -> None:
        with closing(sqlite3.connect(self.database, isolation_level=None)) as db:
            db.execute(sql, values)


class Handler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 6 or int(length) > MOST_BYTES:
            return self.reply(413, f"Send a Content-Length of at most {MOST_BYTES}.")
        body = self.rfile.read(int(length))
        expected = "sha256=" + hmac.new(self.server.secret, body, "sha256").hexdigest()
        given = self.headers.get("X-Signature-256", "")
        if not hmac.compare_digest(given.encode(), expected.encode()):
            return self.reply(401, "X-Signature-256 must be sha256=<the body's HMAC, in hex>.")
        try:
            job = json.loads(body)
            values = job["id"], job["title"], job.get("body", "")
            if not all(isinstance(value, str) for value in values) or not job["id"]:
                raise ValueError
            # The id is signed, so a delivery that is repeated or replayed adds nothing.
            self.server.write("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, 0)", *values)
        except (ValueError, KeyError, TypeError):
            return self.reply(400, 'Send JSON with the strings "id", "title" and, if any, "body".')
        except sqlite3.Error:
            return self.reply(503, "The job was not saved. Send it again.")
        return self.reply(202, "Queued.")

    def reply(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())
        # --8<-- [end:receiver]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    if not (secret := os.environ.get("WEBHOOK_SECRET")):
        parser.error("set WEBHOOK_SECRET to the secret that senders sign with")
    with Receiver(args.database, secret, args.port) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
