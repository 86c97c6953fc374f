"""A hook of the inner extension. It gets the attempt in its environment, since the protocol has no
place for it, and its error reply may ask for a wait, a skip or a failure."""

from __future__ import annotations

from .._base.identity import as_values
from .._base.rules import METHOD_NOT_FOUND
from .._runtime.child import ChildError
from .._triggers.hooks import Hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .._triggers.context import Attempt
    from .._triggers.task_pair import Stamped
    from .._triggers.trigger import Trigger
    from .inner import Inner

# The member of our `_task` pair that lists the inner extension's own pairs: each as its key if
# the host has it unchanged, and else as [key, value].
OWN_PAIRS = "wrapped"


class InnerHook(Hook):
    def __init__(self, inner: Inner, trigger: Trigger, method: str) -> None:
        returns = (trigger.returns, trigger.names)
        super().__init__(method, lambda item: None, {}, trigger.settings, returns)
        self._inner, self._trigger, self._method = inner, trigger.name, method
        self.hears_every_attempt = True  # its own SDK may know better

    def call(self, task: Stamped, attempt: Callable[[], Attempt]) -> None:
        from .._triggers import relay

        listed = task.members.get(OWN_PAIRS, task.texts)
        pairs = dict((one, task.texts[one]) if type(one) is str else one for one in listed)
        params = {"trigger_type": self._trigger, "values": as_values(pairs.items())}
        try:
            result = self._inner.call_hook(self._method, params, relay.attempt_text(attempt()))
            attempt().link = relay.link_in(result) or attempt().link
        except ChildError as error:  # one with no onFinished has nothing to try again
            if (self._method, error.code) != ("trigger/onFinished", METHOD_NOT_FOUND):
                raise relay.from_reply(error) from None
