"""Storing each scope's breaker."""

from __future__ import annotations

from .._rules.breaker import Breaker
from .store import Store


def load(store: Store, scope: str) -> Breaker:
    known = Breaker.__dataclass_fields__
    return Breaker(**{k: v for k, v in store.record(scope, "breaker").items() if k in known})


def save(store: Store, scope: str, breaker: Breaker) -> None:
    if breaker.keys:
        store.keep(scope, "breaker", "", store.record(scope, "breaker") | vars(breaker))
    else:
        store.drop(scope, "breaker")
