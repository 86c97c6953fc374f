"""A keyed round, in its four steps."""

from __future__ import annotations

from .._base.clock import now
from .._runtime.runner import summarize
from . import recovery, tidying
from .choosing import Choosing
from .offering import Offering

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._triggers.context import Poll
    from .context import Context
    from .source import Source


class Delivery:
    def __init__(self, context: Context, source: Source, poll: Poll) -> None:
        self.context = context
        if not poll.preview:
            recovery.recover(context)
        self._offering = Offering(context)
        self._choosing = Choosing(context, source, poll, self._offering)

    def offers(self) -> Iterator[dict[str, str]]:
        """After `source_failed`, a new call goes on with what the ledger holds."""
        for candidate in self._choosing.candidates():
            if pairs := self._offering.offer(candidate):
                yield pairs

    def source_failed(self, error: BaseException) -> None:
        sighting, self.context.asks_source = self.context.sighting, False
        if not isinstance(error, KeyboardInterrupt):  # being stopped is no error
            sighting.failing_since = sighting.failing_since or now()
            sighting.error, sighting.error_at = summarize(error), now()

    def close(self) -> None:
        if not self.context.store.read_only:
            tidying.tidy(self.context, self._choosing, self._offering)
