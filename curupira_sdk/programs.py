"""Starting another program from a trigger or a hook, in the same way on every system."""

from ._base.system.commands import command_line, find_program

__all__ = ["command_line", "find_program"]
