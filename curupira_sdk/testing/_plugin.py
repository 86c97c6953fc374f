"""The pytest plugin. Every pytest run loads it wherever the SDK is installed, so it imports
`FakeHost` only for a test that asks for one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ._fake_host import FakeHost


@pytest.fixture
def fake_host(tmp_path: Path) -> Callable[..., FakeHost]:
    """Makes FakeHosts that share one ledger, which lasts for this test."""
    from ._fake_host import FakeHost

    return partial(FakeHost, state=tmp_path / "curupira-sdk-state")
