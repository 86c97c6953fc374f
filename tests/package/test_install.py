"""The package as a stranger gets it, outside the checkout."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib

import pytest
import yaml

from tests.support.tools import ROOT, check, cli
from tests.support.world import BIN, World

UV = BIN / "uv"
HELLO = ROOT / "examples/hello/example_hello.py"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_PYTHON", sys.executable)


@pytest.fixture
def uvx_world(tmp_path):
    return World(tmp_path / "world", shim=False)


@pytest.fixture
def cut_off():
    """Variables that send uv's requests to a port of ours, which refuses them."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "", "UV_HTTP_RETRIES": "0"}


def install(*arguments):
    check(UV, "venv", "env")
    check(UV, "pip", "install", "--python", "env", *arguments)
    return os.path.abspath("env/bin/python")


@pytest.fixture
def git_url(tmp_path):
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "curupira_sdk"):
        (tmp_path / "sdk").mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, f"sdk/{name}")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "sdk"]):
        check("git", *words, cwd="sdk")
    return f"git+{(tmp_path / 'sdk').as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
@pytest.mark.slow
def test_a_plain_install_runs_the_harness_and_passes_its_source_on(source, request, tmp_path):
    python = install(origin := request.getfixturevalue(source))
    assert "PASS" in check(python, "-m", "curupira_sdk.conformance", HELLO, "--hooks", "--strict")
    check("env/bin/curupira-sdk", "new", "acme")
    assert str(origin).removeprefix("git+") in (tmp_path / "acme/pyproject.toml").read_text()
    assert "Proofread" in check(UV, "run", "curupira-sdk", "try", ".", cwd="acme")
    assert len(list(tmp_path.glob("env/lib/*/site-packages/curupira_sdk/py.typed"))) == 1
    missing = check("sh", "-c", f"env/bin/curupira-sdk mcp {HELLO} 2>&1 || true")
    assert "extra `mcp`" in missing


@pytest.mark.slow
def test_with_no_dependencies_it_serves_and_prints_its_manifest(wheel, world):
    python = install("--no-deps", wheel)
    manifest = HELLO.with_name("curupira-extension.toml").read_text()
    assert check(python, HELLO, "--curupira-print-manifest") == manifest
    world.configure([python, HELLO], {"a": 'trigger_type = "ext/greetings"'})
    assert world.run("run").returncode == 0
    assert world.prompts() == ["Do Say hello to world"]
    world.env["CURUPIRA_SDK_STATE"] = "postgresql:///unused"
    assert "psycopg[binary]" in world.run("run").stderr


@pytest.mark.slow
def test_an_example_runs_under_the_real_host_through_the_real_uvx(uvx_world, cut_off, tmp_path):
    """Once installed, it needs neither the index nor uv's cache."""
    world, args = uvx_world, ["--offline", "--from", HELLO.parent, "example-hello"]
    check(UV, "tool", "install", HELLO.parent, env=world.env)
    world.env |= cut_off | {"UV_CACHE_DIR": str(tmp_path / "empty-cache")}
    world.configure(args, {"a": 'trigger_type = "ext/greetings"'})
    done = world.run("run", timeout=300)
    assert (done.returncode, world.prompts()) == (0, ["Do Say hello to world"]), done.stderr


@pytest.mark.slow
def test_a_new_project_works_from_its_tests_to_the_real_host(uvx_world, cut_off, tmp_path):
    assert cli("new", "acme-tasks").returncode == 0
    project = tmp_path / "acme-tasks"
    assert cli("conformance", "acme-tasks", "--strict").returncode == 0  # with no .venv yet
    assert "5 passed" in check(UV, "run", "pytest", cwd=project)
    assert cli("conformance", "acme-tasks", "--strict", "--hooks").returncode == 0
    assert cli("manifest", "check", "acme-tasks", "--strict").returncode == 0

    world = uvx_world
    use = (project / "README.md").read_text().partition("## Use it")[2]
    installing, tables, starting = re.findall(r"```\w+\n(.*?)```", use, re.DOTALL)
    world.settings.write_text(f"{world.preamble()}\n{tables}")
    check("sh", "-ec", installing + starting, cwd=project, env=world.env)
    assert world.prompts() == ["Please do this: Proofread the README"]

    online = world.env
    world.env = online | cut_off
    assert world.run("run", "--dry-run", timeout=300).returncode == 0
    code = project / "src/acme_tasks/app.py"
    code.write_text(code.read_text().replace('1, f"Proofread', '2, f"Translate'))
    assert "Translate the README" in world.run("run", "--dry-run", timeout=300).stdout
    asking = [BIN / "uvx", "--refresh", "--from", project, "acme-tasks"]
    refused = subprocess.run(asking, env=world.env, input="", capture_output=True, text=True)
    assert "Failed to fetch" in refused.stderr, "the index was not really cut off"
    world.env = online

    for folder in (project, ROOT):
        check(UV, "build", "--wheel", "--out-dir", "wheels", folder)
    world.env["UV_FIND_LINKS"] = str(tmp_path / "wheels")
    done = world.run("plugins", "install", "--yes", "pip:acme-tasks==0.1.0", timeout=300)
    assert done.returncode == 0, done.stderr
    assert "acme-tasks" in world.run("plugins", "list").stdout


def run_ci(project, secrets):
    """The workflow's shell steps, as its runner takes them. Returns (passed, output)."""
    workflow = yaml.safe_load((project / ".github/workflows/ci.yml").read_text())
    passed, output = True, ""
    for step in workflow["jobs"]["test"]["steps"]:
        if "run" in step and passed != (step.get("if") == "failure()"):
            env = os.environ | {name: secrets[name] for name in step.get("env", {})}
            env |= {"PATH": f"{BIN}:{env['PATH']}"}
            done = subprocess.run(
                ["sh", "-ec", step["run"]], cwd=project, env=env, capture_output=True, text=True
            )
            passed, output = passed and not done.returncode, output + done.stdout
    return passed, output


@pytest.mark.slow
def test_a_new_projects_ci_says_what_to_add_for_a_setting_and_a_secret(tmp_path):
    def edit(file, *changes):
        text = (project / file).read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (project / file).write_text(text)

    assert cli("new", "acme").returncode == 0
    project, workflow = tmp_path / "acme", ".github/workflows/ci.yml"
    needs = 'tasks(project: str, token: Secret = Secret.env("ACME_TOKEN"), '
    edit("src/acme/app.py", (", Curupira", ", Curupira, Secret"), ("tasks(", needs))
    passed, output = run_ci(project, {})
    assert not passed and re.search("^::notice .*host.automation", output, re.MULTILINE)

    edit("tests/test_acme.py", ("topic=", 'project="API", topic='))
    passed, output = run_ci(project, {})
    assert not passed and re.search("^::notice .*--set NAME=VALUE.* env", output, re.MULTILINE)

    edit(workflow, ("conformance . --strict", "conformance ."))
    assert run_ci(project, {})[0]

    setting = ("conformance .", "conformance . --strict --set project=API")
    edit(workflow, setting, ("# env:", "env:"), ("#   ACME", "  ACME"))
    passed, output = run_ci(project, {"ACME_TOKEN": "a-real-token"})
    assert passed and "::notice" not in output, output


@pytest.mark.parametrize(
    ("given", "source"),
    [
        (
            "git+ssh://git@example.com/a.git@v1#subdirectory=sdk",
            {"git": "ssh://git@example.com/a.git", "rev": "v1", "subdirectory": "sdk"},
        ),
        ("https://example.com/a.whl#sha256=0", {"url": "https://example.com/a.whl"}),
        (ROOT, {"path": str(ROOT)}),
    ],
    ids=["git", "url", "path"],
)
def test_new_takes_the_sdk_from_where_it_is_told(given, source, tmp_path):
    assert cli("new", "acme", "--sdk", given).returncode == 0
    project = tomllib.loads((tmp_path / "acme/pyproject.toml").read_text())
    assert project["tool"]["uv"]["sources"] == {"curupira-sdk": source}


@pytest.mark.slow
def test_a_new_connector_passes_its_tests_and_the_harness(tmp_path):
    assert cli("new", "acme", "--connector").returncode == 0
    project = tmp_path / "acme"
    assert "6 passed" in check(UV, "run", "pytest", cwd=project)
    assert cli("conformance", "acme", "--strict", "--hooks").returncode == 0
    assert cli("manifest", "check", "acme", "--strict").returncode == 0


def test_a_new_projects_manifest_is_the_one_that_it_prints(tmp_path):
    assert cli("new", "acme-tasks").returncode == 0
    printing = [sys.executable, "-m", "acme_tasks", "--curupira-print-manifest"]
    manifest = (tmp_path / "acme-tasks/curupira-extension.toml").read_text()
    assert check(*printing, cwd="acme-tasks/src") == manifest


def test_new_overwrites_nothing_and_refuses_names_that_cannot_work(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/README.md").write_text("mine")
    for words, says in [
        (["acme"], "nothing was written"),
        (["Acme Tasks"], "as in acme-tasks"),
        (["json"], "json-tasks"),
        (["other", "--sdk", "missing"], "does not exist"),
    ]:
        done = cli("new", *words)
        assert done.returncode == 2 and says in done.stderr
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
