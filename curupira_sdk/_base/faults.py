"""The SDK's own errors. They are not the author's, so no option of a trigger hides them."""


class FrameTooLarge(ValueError):
    """A frame's header is a length, but one over the limit."""


class LedgerError(Exception):
    """The ledger cannot be used. The message gives the remedy."""


class LedgerBusy(LedgerError):
    """The ledger cannot be used just now: it is locked, full or out of reach."""


class OtherFormat(LedgerBusy):
    """The ledger is older or newer than this SDK. That passes with an upgrade."""
