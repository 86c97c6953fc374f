"""What the pinned host made of each case of the big matrices, recorded to save its starts.

A verdict is filed under a digest of all that it depends on. So a case that is new or changed has
none, and goes to the real host until `make verdicts` records them all again. One case in ten goes
to the real host anyway, and under `make matrix` every case does.
"""

import hashlib
import json
import warnings
from functools import cache

from curupira_sdk._base.rules import HOST_VERSION
from tests.support.tools import ROOT

FILE = ROOT / "tests/data/host-verdicts.json"
HEADER = {"format": "curupira-host-verdicts", "version": 1, "host": HOST_VERSION}
_ONE_IN = 10


@cache
def _recorded():
    """Those of another host, or in another format, are of no use."""
    stored = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    return stored["verdicts"] if HEADER.items() <= stored.items() else {}


class Verdicts:
    def __init__(self, *, all_live):
        self.all_live, self._asked = all_live, {}

    def of(self, case, ask_the_host):
        """`case` is JSON, and so is what `ask_the_host()` returns."""
        digest = hashlib.sha256(json.dumps(case).encode()).hexdigest()[:16]
        if not self.all_live and int(digest, 16) % _ONE_IN:
            if digest in _recorded():
                return _recorded()[digest]
            warnings.warn("A case has no recorded verdict. Run `make verdicts`.", stacklevel=2)
        self._asked[digest] = json.loads(json.dumps(ask_the_host()))
        return self._asked[digest]

    def record(self):
        """Add what the real host has said to the file, one verdict a line."""
        _recorded().update(self._asked)
        lines = (f'"{key}": {json.dumps(value)}' for key, value in sorted(_recorded().items()))
        body = ",\n".join(lines)
        FILE.write_text(f'{json.dumps(HEADER)[:-1]}, "verdicts": {{\n{body}\n}}}}\n')
