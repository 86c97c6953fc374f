"""What a command says when the packages of its extra are not installed."""

from __future__ import annotations

import os
import sys

from ..._base.system.commands import quote_command
from ..._display.text import UsageError


def missing(extra: str, error: ImportError) -> UsageError:
    """It offers `all`, since `uv tool install` removes the extras that it is not given. The SDK
    is named by its folder, because its name may be a stranger's in a registry."""
    if os.path.exists(os.path.join(sys.prefix, "uv-receipt.toml")):
        installer = ["uv", "tool", "install"]
    elif _was_installed_by_uv():  # whose environments have no pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return UsageError(
        f"this needs the SDK's extra `{extra}` ({error}). To install every extra, run this in the "
        f"SDK's checkout: {quote_command([*installer, '.[all]'])}"
    )


def _was_installed_by_uv() -> bool:
    from importlib.metadata import distributions

    installers = (one.read_text("INSTALLER") or "" for one in distributions(name="curupira-sdk"))
    return "uv" in map(str.strip, installers)
