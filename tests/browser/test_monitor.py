"""The monitor's page in a real browser."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from curupira_sdk import RetryLater
from curupira_sdk._ledger import rows
from curupira_sdk._ledger.scopes import find_scopes
from curupira_sdk._rules.automations import Known
from curupira_sdk._tools.operating.selection import open_ledger
from tests.support.monitoring import Inbox, Team, monitor_process
from tests.support.operating import HOUR, beside, operate, states
from tests.support.tools import write_extension
from tests.support.world import World

KEY = "<img src=x onerror=alert(1)>" + "wide" * 30
SOURCE = """
import json
from pathlib import Path

@app.trigger(key="title")
def items():
    if Path("away").exists():
        raise RetryLater(3600, "the tracker is away")
    return [{"title": title} for title in json.loads(Path("open").read_text())]
"""
AGENT = """
case $1 in
*fails*) [ -e "$0/mended" ] || exit 3;;
*works*) seq -f 'line %g' 300; until [ -e "$0/more" ]; do sleep 0.1; done
    seq -f 'line %g' 301 450; until [ -e "$0/end" ]; do sleep 0.1; done;;
*hangs*) sleep 300;;
esac
echo committed > one; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm one
echo uncommitted > two
"""


@pytest.fixture
def team(app):
    return Team(app)


@pytest.fixture
def monitor():
    with monitor_process("--every", "0.5s") as process:
        yield process


@pytest.fixture
def tab(browser, monitor):
    """Whatever a test does there, the page asks no other server and no script fails."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    tab, requests, errors = context.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    tab.goto(monitor.link)
    yield tab
    context.close()
    assert [url for url in requests if not url.startswith(monitor.url)] == errors == []


@pytest.fixture
def world(tmp_path, state):
    """A watching host. `offer` sets its source's items."""
    world = World(tmp_path / "world", outcomes=True)
    world.env |= {"CURUPIRA_SDK_STATE": state, "XDG_STATE_HOME": str(tmp_path)}
    world.offer = lambda *titles: write_whole(world.root / "open", json.dumps(titles))
    world.offer()
    table = 'trigger_type = "ext/items"\ntask_retries = 0'
    world.configure([sys.executable, write_extension(world.root, SOURCE)], {"tickets": table})
    world.agent(shell=AGENT)
    host = world.start("run", "--watch")
    yield world
    for name in ("more", "end"):
        (world.root / name).touch()
    world.kill(host)


def write_whole(path, text):
    (draft := path.with_suffix(".new")).write_text(text)
    draft.replace(path)


def press(tab, place, label, said, *, asks=True):
    tab.locator(place).get_by_role("button", name=label, exact=True).click()
    if asks:
        tab.get_by_role("dialog").get_by_role("button", name="Yes").click()
    expect(tab.get_by_role("status")).to_contain_text(said)


@pytest.fixture
def at_home(world, monkeypatch):
    """For the monitor that starts next: it is on the host's machine, as the host's user."""
    monkeypatch.setenv("HOME", str(world.home))


@pytest.mark.parametrize("state", ["postgres"], indirect=True)
def test_a_team_runs_its_agents_with_the_buttons(world, at_home, tab):
    world.offer("fails once", "fails for good", "hangs")
    expect(tab.locator("#running")).to_contain_text("hangs")
    expect(tab).to_have_title("(2) Curupira monitor")
    tab.locator("#running").get_by_role("button", name="Cancel").click()
    tab.get_by_role("button", name="Go back").click()
    press(tab, "#needs li:has-text('for good')", "Skip", "Skipped 1 task", asks=False)
    press(tab, "#verdict", "Pause", "Nothing starts until")
    expect(tab.locator("h1")).to_contain_text("Paused")
    press(tab, "#running", "Cancel", "Stopping 1 agent")
    expect(tab.locator("#ended li:has-text('hangs')")).to_contain_text("cancelled")
    (world.root / "mended").touch()
    press(tab, "#needs", "Retry", "It is paused")
    expect(tab.locator("#waiting")).to_contain_text("Everything is paused")
    press(tab, "#verdict", "Resume", "The pause has ended")
    tab.locator("#ended li:has-text('succeeded')").click()
    expect(tab.locator(".diff .added")).to_have_text(["+committed", "+uncommitted"])
    assert len(world.prompts()) == 4

    tab.get_by_role("link", name="Overview").click()
    press(tab, "#automations", "Pause", "No task of tickets starts")
    press(tab, "#automations", "Resume", "The pause has ended")
    (world.root / "away").touch()
    expect(tab.locator("#needs")).to_contain_text("the tracker is away")
    (world.root / "away").unlink()
    press(tab, "#needs", "Resume", "Lifted 1 wait")
    expect(tab.locator("h1")).to_have_text("Healthy")
    tab.locator("#outcomes li").last.click()
    expect(tab.locator(".attempts .pill")).to_have_count(4)
    tab.get_by_label("Outcome").select_option("failed")
    expect(tab.locator(".attempts .pill")).to_have_text(["failed"] * 2)


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_followed_output_keeps_its_place_on_a_phone(world, at_home, tab):
    def place():
        return output.evaluate("x => [Math.round(x.getBoundingClientRect().top), x.scrollTop]")

    tab.set_viewport_size({"width": 360, "height": 640})
    world.offer("works")
    expect(row := tab.locator("#running li:has-text('works')")).to_be_in_viewport()
    row.click(position={"x": 180, "y": 5})  # beside its link
    expect(output := tab.locator("#output")).to_contain_text("line 300")
    assert output.evaluate("x => x.scrollHeight - x.scrollTop - x.clientHeight") < 8
    output.evaluate("x => { x.scrollIntoView(); x.scrollTop = 500 }")
    before, first = place(), output.inner_text().split("\n")[0]
    (world.root / "more").touch()
    expect(output).to_contain_text("line 450")
    (world.root / "end").touch()
    expect(tab.locator("#changes")).to_contain_text("+committed")
    expect(tab.locator("#heading .pill")).to_have_text("finished")
    assert place() == pytest.approx(before, abs=2) and output.inner_text().split("\n")[0] == first


def test_the_buttons_of_a_task_that_waits_or_is_undelivered(app, team, tab):
    def open_task(key):
        tab.goto(f"{home}search?q={key}")
        tab.locator(".rows li").click()

    home = tab.url
    app.on_finished("items")(lambda item: item["id"] == "kept" and sys.exit("it was refused"))
    app.on_started("items")(lambda item: item["id"] == "held" and sys.exit("not now"))
    team.host.advance(-8 * HOUR)
    team.run("kept", "done")
    for _ in range(6):
        team.host.advance(HOUR + 1)
        team.run()
    team.host.advance(2 * HOUR)
    team.run("held")
    for key, label, said, asks in [
        ("kept", "Deliver again", "Lifted 1 wait", False),
        ("held", "Run now", "Lifted 1 wait", True),
        ("held", "Run next", "will run again", True),
        ("done", "Run again", "will run again", True),
    ]:
        open_task(key)
        press(tab, "#why", label, said, asks=asks)
    assert states(team.host) == {"kept": "finishing", "held": "retry", "done": "retry"}


def test_the_buttons_that_accept_deliver_and_drop(app, team, tab):
    def open_task(key):
        tab.goto(f"{home}search?q={key}")
        tab.locator(".rows li").click()

    home = tab.url

    @app.on_finished("items")
    def deliver(item):
        if item["id"] == "late" and not team.host.tasks[1:]:
            raise RetryLater(HOUR)

    team.run("late", "doubted")
    with beside(team.host), open_ledger(read_only=False) as store:
        (scope,) = find_scopes(store)
        rows.change(store, scope.id, "doubted", lambda row: row.but(unjudged=True))
        store.save(left := scope.but(id="left", settings='{"project": "old"}'))
        store.save(Known(id="gone", scope=left.id))
        rows.change(store, left.id, "owed", lambda row: row.but(state="retry", pairs="{}"))
    for key, label in ("late", "Deliver now"), ("doubted", "Accept"):
        open_task(key)
        press(tab, "#why", label, re.compile(r"\b1 "), asks=False)
    tab.goto(home)
    press(tab, "#needs", "Skip them", "Skipped 1 task")
    team.run()
    assert states(team.host) == {"late": "finished", "doubted": "finished", "owed": "skipped"}
    assert operate(team.host, "status").returncode == 0


def test_another_port_gets_no_cookie_and_changes_nothing(team, monitor, browser):
    team.run("a", reason="no")
    with browser.new_context() as context, browser.new_context() as strangers, Inbox() as other:
        tab = context.new_page()
        tab.goto(monitor.link)
        skip = tab.url + tab.get_by_role("button", name="Skip").get_attribute("data-do")
        proof = tab.evaluate("localStorage.proof")
        assert tab.evaluate("location.hash") == "" and context.cookies(tab.url)
        tab.goto(elsewhere := f"http://127.0.0.1:{other.server_port}/")
        assert context.cookies(elsewhere) == [] and tab.evaluate("localStorage.length") == 0
        for options in ({"mode": "no-cors"}, {"headers": {"X-Proof": proof}}):
            post = "([to, more]) => fetch(to, {method: 'POST', credentials: 'include', ...more})"
            tab.evaluate(f"{post}.then(() => 0, () => 0)", [skip, options])
        own = {"Origin": monitor.url.rstrip("/")}
        assert strangers.request.post(skip, headers=own).status == 401
        assert states(team.host) == {"a": "failed"}
        tab.goto(f"{monitor.url}cost")  # a plain address still leads there
        expect(tab.locator("h1")).to_have_text("Cost")


def test_the_page_follows_the_ledger_and_says_when_the_monitor_has_gone(tab, team, monitor):
    expect(tab.locator("h1")).to_have_text("No task has run yet")
    tab.get_by_role("button", name="Copy").last.click()
    assert tab.evaluate("navigator.clipboard.readText()") == "curupira-sdk host run --watch"
    tab.get_by_role("searchbox").fill("half typed")
    team.run("API-1", cost=1.5)
    expect(tab.locator("h1")).to_have_text("Healthy")
    expect(tab.locator("#cost")).to_contain_text("$1.50")
    team.away = "the tracker is away"
    team.run()
    expect(tab).to_have_title("(1) Curupira monitor")
    expect(tab.get_by_role("searchbox")).to_have_value("half typed")
    expect(tab.get_by_role("alert")).to_be_hidden()
    monitor.kill()
    expect(tab.get_by_role("alert")).to_contain_text("out of date")


def test_a_phone_finds_a_task_in_the_light_and_in_the_dark(tab, team):
    def fits():
        return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def brightness(property):
        colour = tab.evaluate(f"getComputedStyle(document.body).{property}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    tab.set_viewport_size({"width": 360, "height": 740})
    team.run(KEY, title=KEY * 2, reason=KEY, cost=123, printed=KEY * 9)
    expect(tab.locator("#needs")).to_contain_text(KEY)
    assert fits()
    tab.get_by_role("searchbox").fill("onerror")
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_contain_text("onerror")
    assert fits()
    tab.get_by_role("link", name=KEY[:30]).click()
    expect(tab.locator("pre")).to_have_text(KEY * 9)
    tab.wait_for_load_state()
    assert fits() and tab.locator("main img").count() == 0
    assert brightness("color") < 60 and brightness("backgroundColor") > 200
    tab.emulate_media(color_scheme="dark")
    assert brightness("color") > 200 and brightness("backgroundColor") < 60


def test_the_address_logs_a_browser_in_beside_another_monitor(browser, monitor, tmp_path):
    with (
        monitor_process(CURUPIRA_SDK_STATE=str(tmp_path / "other")) as other,
        browser.new_context() as context,
    ):
        tab, requests, homes = context.new_page(), [], []
        tab.on("request", lambda request: requests.append(request))
        for one in (monitor, other):
            assert tab.goto(one.url).status == 401
            expect(tab.locator("body")).to_contain_text("monitor --address")
            assert tab.goto(one.link).status == 200 and tab.url.startswith(one.url)
            homes.append(tab.url)
        assert tab.goto(homes[0]).status == 200 and tab.evaluate("document.cookie") == ""
        token = monitor.link.partition("=")[2]
        assert token not in "".join(homes)
        assert token not in f"{context.cookies()} {[one.headers for one in requests]}"
