"""The monitor's process: a socket, a web server, and threads for the ledger and each alert URL."""

from __future__ import annotations

import ipaddress
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from ..._display.text import UsageError
from ..operating import output
from . import alerts, login, web
from .watching import Watch

_LAST_ALERT_SECONDS = 15


def serve(
    bind: str,
    port: int,
    names: Sequence[str],
    every: float,
    max_age: float | None,
    urls: Sequence[str],
    *,
    read_only: bool,
) -> None:
    channels = alerts.channels(urls)
    with _listen(bind, port) as listener:
        address, port = listener.getsockname()[:2]
        names = [*names, "localhost", "127.0.0.1", "[::1]", _in_url(bind)]
        if not ipaddress.ip_address(address).is_loopback:
            names.append(socket.gethostname())
            output.warn(
                f"the monitor speaks plain HTTP on {address}, so whoever can watch that network "
                "can read its login and its pages. Use an SSH tunnel, or a proxy with HTTPS."
            )
        own = login.begin(f"http://{_in_url(_reachable(address))}:{port}/")
        watch, stop = Watch(every, max_age, channels), threading.Event()
        config = uvicorn.Config(
            web.application(watch, names, own, read_only=read_only),
            log_level="warning",
            access_log=False,  # an address may hold the token
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        senders = [
            threading.Thread(target=one.run, args=[lambda: watch.latest, stop], daemon=True)
            for one in channels
        ]
        for thread in (threading.Thread(target=watch.run, args=[stop], daemon=True), *senders):
            thread.start()
        with suppress(KeyboardInterrupt):  # which is how a service is told to end
            login.announce(own)
            uvicorn.Server(config).run([listener])
    stop.set()
    deadline = time.monotonic() + _LAST_ALERT_SECONDS
    for sender in senders:  # an alert that was sent but not yet saved would be sent again
        sender.join(deadline - time.monotonic())


def _listen(bind: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        listener = socket.create_server((bind.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
        raise UsageError(
            f"cannot listen on {bind}, port {port} ({error}). Choose another --port or --bind."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener


def _reachable(address: str) -> str:
    """A browser cannot open the address that stands for every interface."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)


def _in_url(address: str) -> str:
    return f"[{address.strip('[]')}]" if ":" in address else address
