"""Telling a misspelt field from one that is only empty.

This is stricter than `did_you_mean`, which adds a hint to an error that is certain. Here the
likeness is the only evidence, and `created_at` must not pass for `updated_at`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

_SHORTEST = 4  # `id` and `ip` are two names


def misspelling(name: str, others: Iterable[str]) -> str | None:
    """The first that differs only in case, in separators, or by one slip of the hand."""
    return next((other for other in others if _is_slip(_folded(name), _folded(other))), None)


def never_given(declared: Sequence[str], items: Sequence[Mapping[str, str]]) -> Iterator[str]:
    """A sentence for each declared field that is null in all items, beside its misspelling."""
    undeclared = sorted({name for item in items for name in item} - set(declared))
    for name in declared:
        is_null = all(item.get(name) == "null" for item in items)
        if is_null and (other := misspelling(name, undeclared)):
            yield f'The declared "{name}" is null in every item, and "{other}" is not declared.'


def _folded(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in "_- ")


def _is_slip(one: str, other: str) -> bool:
    if max(len(one), len(other)) < _SHORTEST:
        return one == other
    for _ in range(2):  # take off what they share at each end
        while one and one[0] == other[:1]:
            one, other = one[1:], other[1:]
        one, other = one[::-1], other[::-1]
    return max(len(one), len(other)) < 2 or (len(one) == 2 and one == other[::-1])
