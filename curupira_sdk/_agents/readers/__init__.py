"""What an agent said, used and met, read from its output as it passes.

The launcher copies this folder beside the stand-in, so it imports nothing from outside itself but
the standard library. This module holds what `validate` must know of each agent, by its program's
name, and imports nothing.
"""

# The lines that an agent's profile needs before it may write. The others follow their own settings.
WRITE_KEYS: dict[str, tuple[str, ...]] = {
    "agent": ("force = true", "trust = true"),
    "claude": ('permission_mode = "acceptEdits"',),
    "codex": ('sandbox = "workspace-write"',),
    "copilot": ("allow_all_tools = true",),
    "gemini": ('approval_mode = "yolo"', "skip_trust = true"),
    "qwen": ('approval_mode = "yolo"',),
}
REPORT_A_COST = frozenset({"claude", "kilo", "opencode", "pi"})
# When the model's service refuses them, only their output says so.
EXIT_WITH_0_WHEN_REFUSED = frozenset({"pi", "qwen"})
