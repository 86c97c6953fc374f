"""What a reader of the manual starts with: an empty home, uv, and this repository's address."""

import os
import shutil
from pathlib import Path

from tests.support.tools import ROOT, check
from tests.support.world import BIN, download_settings

_PUBLISHED = "curupira_sdk docs/samples examples/hello javascript pyproject.toml README.md LICENSE"


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    check(*git, "add", "--all")
    check(*git, "commit", "--allow-empty", "--message", "all")


def publish(folder):
    """The address of a repository that holds the files as they are now, committed or not."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in check(*listing, *_PUBLISHED.split(), cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    check("git", "init", folder)
    commit(folder)
    return folder.as_uri()


def newcomer(home, address):
    """Makes the home folder, and returns the environment of a shell there."""
    (programs := home / ".local/bin").mkdir(parents=True)
    for name in ("uv", "uvx"):  # with the system's, all that the reader is told to have
        (programs / name).symlink_to(BIN / name)
    system = [one for one in os.environ["PATH"].split(os.pathsep) if Path(one) != BIN]
    path = os.pathsep.join([str(programs), *system])
    return download_settings() | {"HOME": str(home), "PATH": path, "SDK_URL": address}
