"""Which tables must share a record of keys. Where the rules leave a choice, a table gets a record
of its own here, which allows the SDK to do either."""

from dataclasses import dataclass


@dataclass(eq=False)
class Record:
    name: str
    project: str
    certain: bool = True  # it cannot be another of these in the ledger
    unasked: bool = False  # an edit began it, for which the host had to refuse to start
    backlog_read: int = 0  # when a reading first reached the end of the source

    def __str__(self):
        return self.name


class Records:
    def __init__(self, always_scoped):
        self._always_scoped = always_scoped
        self._named = {}
        self._tables = {}  # what the user wrote -> its record, and each set of arguments in turn
        self._doubtful = set()  # tables whose first round was cut short

    def place(self, table, arguments, scoped):
        """The record of a table that is being polled, and whether it is new."""
        written = _settings(table)
        if name := table.get("task_scope") or (self._always_scoped and table["project"]):
            new = name not in self._named
            return self._named.setdefault(name, Record(name, table["project"])), new
        if written in self._tables:
            record, given = self._tables[written]
            given.append(arguments)
            return record, False
        like = {w: one for w, one in self._tables.items() if arguments in one[1]}
        sure = all(given[-1] == arguments for _, given in like.values())
        if scoped and not (like and sure):
            like |= {w: one for w, one in self._tables.items() if w[0] == table["project"]}
            sure = False  # records from before `scope=` was added may or may not be found
        found = {record for record, _ in like.values()}
        if len(found) == 1 and sure and not self._doubtful & like.keys():
            (record,) = found
        else:
            record = Record(f"record {len(self._tables) + 1}", table["project"], certain=not found)
            for other in found:
                other.certain = False
        self._tables[written] = record, [arguments]
        return record, not found

    def name(self, record, task_scope):
        self._named[task_scope] = record

    def cut_short(self, table):
        """The ledger may not know what this round would have told it of the table."""
        self._doubtful.add(_settings(table))


def _settings(table):
    return table["project"], table.get("label"), table.get("page")
