"""Make one coverage.py database of what each process left in a folder.

python -m tests.support.merge_coverage FOLDER
"""

import marshal
import sys
from collections import defaultdict
from pathlib import Path

from coverage import CoverageData

from tests.support.sdk_watch import PACKAGE

_BITS = 28  # the tracer packs an arc into one number: two lines, and then their signs


def merge(folder):
    packed = defaultdict(set)
    for file in Path(folder).glob("*.arcs"):
        for source, arcs in marshal.loads(file.read_bytes()).items():
            packed[source] |= arcs
        file.unlink()
    data = CoverageData(Path(folder, "data"))
    data.add_arcs({source: set(map(_unpack, arcs)) for source, arcs in packed.items()})
    data.touch_files(map(str, Path(PACKAGE).rglob("*.py")))  # one that nothing imports counts too
    return data


def _unpack(arc):
    rest, first = divmod(arc, 1 << _BITS)
    signs, second = divmod(rest, 1 << _BITS)
    return -first if signs & 1 else first, -second if signs & 2 else second


if __name__ == "__main__":
    merge(sys.argv[1])
