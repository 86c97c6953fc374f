"""A new project, from the files in `template/`."""

from __future__ import annotations

import json
import keyword
import re
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from urllib.request import url2pathname

from ... import __version__
from ..._base import toml_text as write
from ..._base.rules import MANIFEST_FILE
from ..._base.system.commands import quote_command
from ..._display.text import UsageError

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "manifest.toml": MANIFEST_FILE,
    "gitignore": ".gitignore",
    "ci.yml": ".github/workflows/ci.yml",
    "init.py": "src/@MODULE@/__init__.py",
    "app.py": "src/@MODULE@/app.py",
    "main.py": "src/@MODULE@/__main__.py",
    "test.py": "tests/test_@MODULE@.py",
}
_PLAIN = {"EXTRA": "", "START": "", "TABLE": 'prompt = "Please do this: ${title}"'}
_CONNECTOR = {
    "EXTRA": "[connectors]",
    "START": "\nIts tickets are made up, until its five methods call your tracker. The page"
    '\n"Write a connector" in the SDK\'s manual shows how.\n',
    "TABLE": r"""prompt = "Resolve ${name}: ${title}\n\n${body}\n\n${comments}"
# With this line, and GITHUB_TOKEN in the host's environment, the work becomes pull requests:
# forge = { kind = "github", repo = "acme/api", trusted = ["ana"] }""",
}
# Besides what the SDK depends on: what builds, tests and runs the project.
_TAKEN = (
    "curupira curupira_sdk curupira_plugins tests pytest pluggy packaging iniconfig colorama "
    "hatchling editables pathspec trove_classifiers pip uv uvx git "
    "httpx httpcore h11 anyio certifi idna sniffio"
)
# uv will not install a script that would replace one of an environment's own.
_RESERVED_SCRIPT = r"(pythonw?|pypyw?|graalpy)\d*t?|activate|deactivate"


def create(folder: Path, sdk: str | None, *, connector: bool = False) -> str:
    """Write the project, and return what to tell its author."""
    name = folder.absolute().name
    module = name.replace("-", "_")
    if not re.fullmatch("[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a package. Use lower-case letters, digits and hyphens, "
            "beginning with a letter, as in acme-tasks."
        )
    if keyword.iskeyword(module) or module in sys.stdlib_module_names:
        raise UsageError(f"Python already has a meaning for {module}. Try {name}-tasks.")
    if re.fullmatch(_RESERVED_SCRIPT, name) or module in {*_TAKEN.split(), *_dependencies()}:
        raise UsageError(f"the project would need another program named {name}. Try {name}-tasks.")
    source = _uv_source(sdk or _own_source())
    words = {
        "NAME": name,
        "MODULE": module,
        "VERSION": ".".join(__version__.split(".")[:2]),
        "SDK": write.value(source),
        "FOLDER": write.value(str(folder.absolute())),
    } | (_CONNECTOR if connector else _PLAIN)

    def fill(text: str) -> str:
        return re.sub("@([A-Z]+)@", lambda found: words[found[1]], text)

    templates = Path(__file__).with_name("template")
    instead = {"app.py": "connector.py", "test.py": "test_connector.py"} if connector else {}
    files = {
        folder / fill(target): fill((templates / f"{instead.get(one, one)}.in").read_text("utf-8"))
        for one, target in _FILES.items()
    }
    if existing := [path for path in files if path.exists() or path.is_symlink()]:
        raise UsageError(f"{existing[0]} exists, so nothing was written. Choose another name.")
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}.") from None
    local = "\nThe project takes the SDK from this machine. Before you share it, see its README."
    return (
        f"Made {name}. Its trigger is in src/{module}/app.py. Next:\n"
        f"  {quote_command(['cd', str(folder)])}\n  uv run pytest\n  uv run curupira-sdk try ."
        + (local if source.get("git", "").startswith("file:") or "path" in source else "")
    )


def _dependencies() -> set[str]:
    """The SDK's, at any depth. No project can depend on its own name."""
    found, waiting = set(), ["curupira_sdk"]
    while waiting:
        found.add(name := waiting.pop())
        with suppress(metadata.PackageNotFoundError):
            needs = (need for need in metadata.requires(name) or () if "extra ==" not in need)
            names = {re.split(r"[^\w-]", need)[0].lower().replace("-", "_") for need in needs}
            waiting += names - found
    return found


def _uv_source(source: str) -> dict[str, str]:
    """For [tool.uv.sources]. A URL among the dependencies would break `plugins install pip:`,
    since uv takes none from a package that it has found by name."""
    url = urlsplit(source)
    inner = {name: text for name, text in parse_qsl(url.fragment) if name == "subdirectory"}
    if url.scheme.startswith("git+"):
        path, at, revision = url.path.partition("@")
        git = f"{url.scheme.removeprefix('git+')}://{url.netloc}{path}"
        return {"git": git, **({"rev": revision} if at else {}), **inner}
    if url.scheme in ("http", "https"):
        return {"url": url._replace(fragment="").geturl(), **inner}
    file = Path(url2pathname(url.path) if url.scheme == "file" else source)
    if not file.exists():
        raise UsageError(f"{file} does not exist. Give --sdk the SDK's folder, wheel or git+ URL.")
    return {"path": str(file.resolve())}


def _own_source() -> str:
    """Where this SDK was installed from. Its bare name would install the first-party one."""
    try:
        origin = json.loads(
            metadata.distribution("curupira-sdk").read_text("direct_url.json") or ""
        )
    except (metadata.PackageNotFoundError, ValueError):
        raise UsageError(
            "this SDK does not record where it came from, and its name on PyPI is another "
            "project's. Give its folder, wheel or git+ URL with --sdk."
        ) from None
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
