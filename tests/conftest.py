import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from curupira_sdk import Curupira
from curupira_sdk._base import redaction
from tests.support.releases import COMMITS, unpack
from tests.support.tools import ROOT, Child, check, wait_until, write_extension
from tests.support.verdicts import Verdicts
from tests.support.world import BIN, World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A suite that runs in the background inherits SIGINT as ignored, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    if sys.platform == "win32":
        config.pluginmanager.import_plugin("tests.support.windows")


def pytest_collection_modifyitems(items):
    """What needs the real host, a server or an installer is slow, and goes first."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs = {"world", "postgres", "published", "releases", "wheel"}.intersection(
            item.fixturenames
        )
        if needs or parameters.get("state") == "postgres":
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """No test sees the user's ledger, another test's secrets, or an unusual Python."""
    monkeypatch.setattr(redaction, "_seen", set())
    monkeypatch.setattr(redaction, "_variables", set())
    monkeypatch.setenv("CURUPIRA_SDK_STATE", str(tmp_path / "state"))
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True, scope="session")
def node_example():
    """The link to the JavaScript SDK that `npm install` makes in the example."""
    link = ROOT / "examples/node-inbox/node_modules/curupira-sdk"
    link.parent.mkdir(exist_ok=True)
    with suppress(OSError):  # it is there already, or this system has no links
        link.symlink_to("../../../javascript")


@pytest.fixture
def app():
    return Curupira(name="case", version="1.0.0")


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world")


@pytest.fixture(params=["recorded", pytest.param("live", marks=pytest.mark.matrix)])
def verdicts(request):
    """The host's verdicts on the cases of a big matrix."""
    yield (verdicts := Verdicts(all_live=request.param == "live"))
    if os.environ.get("RECORD_VERDICTS"):
        verdicts.record()


@pytest.fixture
def spawn(tmp_path):
    """Starts an extension from its source."""
    children = []

    def start(source, **env):
        children.append(Child(write_extension(tmp_path, source), cwd=tmp_path, **env))
        return children[-1]

    yield start
    for child in children:
        child.close()


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Folders for PYTHONPATH that hold SDK 0.1.0, and the first-party plugins."""
    folder = tmp_path_factory.mktemp("published")
    for name in ("curupira-sdk", "curupira-plugins"):
        install = [BIN / "uv", "pip", "install", "--python", sys.executable, "--no-deps"]
        check(*install, "--target", folder / name, f"{name}==0.1.0", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """Each release of this SDK by its version, as a folder for PYTHONPATH."""
    folder = tmp_path_factory.mktemp("releases")
    return {version: unpack(version, folder / version) for version in COMMITS}


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """uv builds the sdist, and then the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    check(BIN / "uv", "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def server_program(name, *places):
    """CI sets REQUIRE_POSTGRES, so that no test is skipped there."""
    found = next(filter(None, [*places, shutil.which(name)]), None)
    if found is None:
        assert not os.environ.get("REQUIRE_POSTGRES"), f"{name} was not found"
        pytest.skip(f"{name} is not installed")
    return found


@contextmanager
def server_home():
    """A folder, a free port, and the user to run as: neither server runs as root."""
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "nobody")
        yield folder, port, user


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server of our own, on loopback. It asks only `guarded` for a password."""
    initdb = server_program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")))
    with server_home() as (folder, port, user):
        cluster = ["-D", "db", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        check(initdb, *cluster, cwd=folder, **user)
        Path(folder, "db/pg_hba.conf").write_text(
            "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n"
        )
        control = [Path(initdb).with_name("pg_ctl"), "-D", "db", "-l", "log", "-w"]
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "check": True, **user}
        subprocess.run([*control, "-o", options, "start"], **quiet)
        yield f"postgresql://test:pg-password@127.0.0.1:{port}"
        subprocess.run([*control, "-m", "immediate", "stop"], **quiet)


@pytest.fixture
def new_database(postgres):
    """Makes an empty database with the options given, and returns its name."""

    def create(options=""):
        name = f"t{uuid.uuid4().hex}"
        with psycopg.connect(f"{postgres}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name} {options}")
        return name

    return create


@pytest.fixture
def pgbouncer(postgres):
    """Starts a pooler whose clients all share one session, and returns its URL."""
    program = server_program("pgbouncer", *glob.glob("/usr/sbin/pgbouncer"))

    def start(mode="transaction"):
        folder, port, user = stack.enter_context(server_home())
        Path(folder, "users").write_text('"test" ""\n')
        Path(folder, "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={urlsplit(postgres).port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = {mode}\ndefault_pool_size = 1\n"
        )
        pooler = subprocess.Popen([program, "--quiet", "pooler.ini"], cwd=folder, **user)
        stack.enter_context(pooler)
        stack.callback(pooler.kill)
        wait_until(lambda: listens(port))
        return f"postgresql://test:pg-password@127.0.0.1:{port}"

    with ExitStack() as stack:
        yield start


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def state(request, tmp_path, monkeypatch):
    """CURUPIRA_SDK_STATE, for each kind of ledger."""
    if request.param == "postgres":
        server, create = map(request.getfixturevalue, ("postgres", "new_database"))
        monkeypatch.setenv("CURUPIRA_SDK_STATE", f"{server}/{create()}")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # pauses stay on the machine
    return os.environ["CURUPIRA_SDK_STATE"]
