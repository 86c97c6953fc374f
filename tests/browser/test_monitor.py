"""The monitor's page in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.monitoring import Team, monitor_process

KEY = "<img src=x onerror=alert(1)>" + "wide" * 30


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


def test_the_page_follows_the_ledger_and_says_when_the_monitor_has_gone(tab, team, monitor):
    expect(tab.locator("h1")).to_have_text("No task has run yet")
    tab.get_by_role("searchbox").fill("half typed")
    team.run("API-1", cost=1.5)
    expect(tab.locator("h1")).to_have_text("Healthy")
    expect(tab.locator("#cost")).to_contain_text("$1.50")
    team.away = "the tracker is away"
    team.run()
    expect(tab).to_have_title("(1) Curupira monitor")
    expect(tab.get_by_role("searchbox")).to_have_value("half typed")
    tab.locator("#needs").get_by_role("button", name="Copy").click()
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"curupira-sdk tasks resume --scope \w+", copied)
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
        tab, requests = context.new_page(), []
        tab.on("request", lambda request: requests.append(request))
        for one in (monitor, other):
            assert tab.goto(one.url).status == 401
            expect(tab.locator("body")).to_contain_text("monitor --address")
            assert tab.goto(one.link).status == 200 and tab.url == one.url
        assert tab.goto(monitor.url).status == 200 and tab.evaluate("document.cookie") == ""
        token = monitor.link.partition("=")[2]
        assert [one.url for one in requests if token in one.url] == [monitor.link]
        assert token not in f"{context.cookies()} {[one.headers for one in requests]}"
