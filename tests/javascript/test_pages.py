"""The pages on JavaScript and TypeScript, word for word, from an empty home folder."""

import re
import shlex
import shutil
import sys

import pytest

from tests.docs.test_docs import blocks, expanded
from tests.support.newcomer import newcomer, publish
from tests.support.tools import ROOT, check
from tests.support.world import download_settings


def follow(*pages, folder, env):
    """Do as the pages say, in one shell. What they show must be printed, once and in order."""
    script, shown = ["set -e", "exec 2>&1"], []
    for language, title, text in (block for page in pages for block in blocks(page)):
        text = expanded(text)
        if title:
            script.append(f"printf %s {shlex.quote(text)} > {title}")
        elif language == "sh":
            script.append(text)
        elif language == "text":
            shown += text.splitlines()
    env = env | {"npm_config_userconfig": check("npm", "config", "get", "userconfig").strip()}
    printed = check("sh", "-c", "\n".join(script), cwd=folder, env=env)
    assert [line for line in printed.splitlines() if line in shown] == shown, printed
    return printed


@pytest.mark.slow
def test_the_tutorial_and_then_testing_and_publishing(world, tmp_path):
    env = newcomer(home := tmp_path / "you", publish(tmp_path / "sdk"))
    pages = ("docs/javascript.md", "docs/javascript/testing.md")
    printed = follow(*pages, folder=home, env=env)
    assert re.search("finished.*Write the README|Write the README.*finished", printed)

    shutil.rmtree(home / "acme-todo/node_modules")  # the installed copy needs nothing of it
    (tables,) = [text for language, _, text in blocks(pages[1]) if language == "toml"]
    world.settings.write_text(f"{world.preamble()}\n{tables.replace('/home/you', str(home))}")
    (world.bin / "uvx").unlink()
    world.env |= download_settings() | {"UV_TOOL_DIR": str(home / ".local/share/uv/tools")}
    done = world.run("run", "--dry-run", timeout=300)
    assert done.returncode == 0 and "Please do this: Write the README" in done.stdout, done.stderr


@pytest.mark.slow
def test_a_typescript_hook_tells_a_success_from_a_failure(world):
    (world.home / "curupira-sdk").symlink_to(ROOT)
    follow("docs/javascript/typescript.md", folder=world.root, env=world.env | download_settings())

    wrapped = [sys.executable, "-m", "curupira_sdk", "wrap", "--", "node", "dist/main.js"]
    world.configure(wrapped, {"a": 'trigger_type = "ext/tickets"\ntask_key = "id"'})
    world.agent(shell='case "$1" in *login*) echo fixed > page;; *search*) exit 3;; esac')
    world.outcomes = True
    done = world.run("run", timeout=300)
    assert len(world.prompts()) == 3, done.stderr
    fixed, crashed, idle = world.lines("comments.txt")
    assert re.fullmatch(r"#1 is done in [0-9a-f]{40}", fixed)
    assert re.fullmatch(r"#2 failed: .*\b3\b.*", crashed)
    assert idle == "#3 failed: the agent changed nothing"
