"""`tasks diff`, and the same on a task's page."""

import shutil

import pytest

from tests.support.monitoring import Team, Viewer
from tests.support.operating import operate, report

COMMIT = "git add -A; git commit -qm work"
pytestmark = pytest.mark.skipif(not shutil.which("seq"), reason="its agents are for a POSIX shell")


@pytest.fixture
def team(app):
    return Team(app, worktrees=True)


def test_it_has_the_agents_commits_and_what_it_left_as_text(team):
    last = r"printf '<b>\033[2J https://me:hunter2@site.example/\n'"
    team.run("a", shell=f"echo first > one; {COMMIT}; {last} > two; printf '\\0' > three")
    shown = operate(team.host, "tasks", "diff", "a").stdout
    assert "\n+first\n" in shown and "+<b>\\x1b[2J https://" in shown and "hunter2" not in shown
    stat = " ".join(operate(team.host, "tasks", "diff", "--stat", "a").stdout.split())
    assert stat == "+1 -0 one binary three +1 -0 two 3 files, 2 lines added, 0 removed"
    viewer = Viewer(team)
    page = viewer.get(viewer.links("/", "task")[0]).text
    assert '"added">+first<' in page and "+&lt;b&gt;\\x1b" in page and "hunter2" not in page


def test_a_page_cuts_a_huge_one_and_leads_to_an_earlier_attempts(team):
    team.run("a", shell="echo earlier > one")
    operate(team.host, "tasks", "retry", "a")
    team.run(shell="seq 50000 > numbers")
    viewer = Viewer(team)
    text = viewer.text(task := viewer.links("/", "task")[0])
    assert "50,000 lines added" in text and "is cut here" in text and "+50000" not in text
    assert operate(team.host, "tasks", "diff", "a").stdout.endswith("\n+50000\n")
    assert "+earlier" in viewer.text(viewer.links(task, "diff")[0])


def test_it_says_why_there_is_none(team):
    team.run("idle")
    team.run("gone", shell="echo work > one")
    team.run("busy", kill_at=1)
    shutil.rmtree(report(team.host, "tasks", "log", "gone")[0]["checkout"])
    for key, code, said in [
        ("idle", 0, "changed no file"),
        ("gone", 2, "is not on this machine"),
        ("busy", 2, "no work is kept yet"),
    ]:
        done = operate(team.host, "tasks", "diff", key)
        assert (done.returncode, done.stdout) == (code, "") and said in done.stderr
    viewer = Viewer(team)
    assert "cannot be shown" in viewer.text(viewer.links("/search?q=gone", "task")[0])
