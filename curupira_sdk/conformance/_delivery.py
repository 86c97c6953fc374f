"""Comparing rounds, to see work that would be lost or repeated.

The pipe shows no more than pairs, so this is inference. A field whose values all differ within
a round is taken to identify its item; the item lives on if such a value comes again.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress

from .._display.text import count
from .._host.faults import HostError
from .._host.host import Offer
from .._triggers.task_pair import Stamped
from ..errors import RpcError

Item = tuple[tuple[str, str], ...]
_LONGEST = 500


def fingerprint(offer: Offer) -> Item:
    """The item, small enough for whole rounds to be kept."""

    def short(text: str) -> str:
        if len(text) <= _LONGEST:
            return text
        return f"{text[:40]}... {hashlib.sha256(text.encode()).hexdigest()[:16]}"

    return tuple((short(key), short(text)) for key, text in offer.values.items())


def has_own_key(offer: Offer) -> bool:
    """Such an extension pins an item's pairs in real rounds; a preview may not, as that writes."""
    with suppress(RpcError, RecursionError):  # another SDK may use the name for something else
        return bool(Stamped.from_pairs(offer.values).key)
    return False


def compare_previews(before: list[Item], after: list[Item], keyed: bool) -> Iterator[HostError]:
    gone, changed = _differences(before, before, after)
    if gone:
        yield _lost("delivery/preview-reads-only", gone, "after one dry run, no agent having run")
    if changed and not keyed:
        yield _changed(changed)


def compare_rounds(
    before: list[Item], surplus: list[Item], after: list[Item]
) -> Iterator[HostError]:
    gone, changed = _differences(before, surplus, after)
    if gone:
        yield _lost("delivery/poll-reads-only", gone, "when the host discards a round's surplus")
    if changed:
        yield _changed(changed)


def _differences(
    before: list[Item], expected: list[Item], after: list[Item]
) -> tuple[list[Item], list[str]]:
    """The expected items that are gone, and the fields that changed in the others."""
    still = set(after)
    missing = [item for item in expected if item not in still]
    if not missing:
        return [], []
    distinct = [dict(item) for item in dict.fromkeys(before)]
    names = [name for name in distinct[0] if _is_unique(name, distinct)]
    by_pair = {pair: item for item in after for pair in item if pair[0] in names}
    gone, changed = [], set()
    for item in missing:
        twins = [by_pair[pair] for pair in item if pair in by_pair]
        if twins:
            changed |= {name for name, _ in set(item) ^ set(twins[0])} or {"the order of fields"}
        else:
            gone.append(item)
    if gone and len(names) == 1 < len(distinct[0]) and len(after) >= len(before):
        return [], names  # copies of one item that differ in just that field, such as a clock
    return gone, sorted(changed)


def _is_unique(name: str, items: list[dict[str, str]]) -> bool:
    return len({item.get(name) for item in items}) == len(items)


def _lost(rule: str, gone: list[Item], when: str) -> HostError:
    detail = f"{count(len(gone), 'item')} did not come again in the next round, and would be lost"
    first = json.dumps(dict(gone[0]), ensure_ascii=False).encode()
    return HostError(rule, f"{detail} {when}.", "Nothing: it exits 0.", first)


def _changed(names: list[str]) -> HostError:
    detail = (
        f"Between two rounds, {', '.join(names)} changed. The host takes any change for a new "
        "task, so the same work would be repeated in every round."
    )
    return HostError("delivery/stable-fields", detail, "Nothing: it runs the agent again.")
