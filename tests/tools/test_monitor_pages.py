"""The monitor's buttons, its lists of tasks and attempts, and its costs."""

import re
from datetime import date
from itertools import combinations

import pytest

from curupira_sdk import Attempt
from curupira_sdk._base.clock import now
from curupira_sdk._ledger import browsing, history, reports
from curupira_sdk._tools.monitor import links, pages, tasks
from curupira_sdk._tools.monitor.totals import Totals
from curupira_sdk._tools.operating.selection import open_ledger
from tests.support.filling import fill
from tests.support.monitoring import Team, Viewer
from tests.support.operating import DAY, HOUR, beside, ids, offered, operate, report, states


@pytest.fixture
def team(app):
    return Team(app)


def test_a_button_that_is_out_of_date_changes_nothing(team):
    team.run("a", reason="no")
    viewer = Viewer(team)
    buttons = viewer.buttons()
    assert viewer.post(buttons["Retry"]).text == "a: 1 task will run again."
    assert viewer.watch.latest.failed_count == 0 and ids(team.run()) == ["a"]
    for label in ("Retry", "Skip"):
        reply = viewer.post(buttons[label])
        assert reply.status_code == 409 and "has changed" in reply.text
    for query in ("action=forget", "action=retry", "action=pause&for=x", "action=skip&key=a"):
        assert viewer.post(f"/do?{query}").status_code == 409
    assert states(team.host) == {"a": "finished"} and team.run() == []


def test_delivering_one_task_again_leaves_the_breaker_open(app, team):
    @app.on_finished("items")
    def deliver(item, attempt: Attempt):
        assert item["id"] != "a"

    team.run("a")
    for _ in range(6):
        team.host.advance(2 * HOUR)
        team.run()
    team.run(*"bcdefg", reason="no")
    viewer = Viewer(team)
    assert 'data-question="Skip “a A title”? Its work' in viewer.get("/").text
    assert viewer.post(viewer.buttons()["Deliver again"]).text == "a: Lifted 1 wait."
    assert [one["kind"] for one in report(team.host, "status")[0]["problems"]] == ["breaker"]


def test_a_stranded_task_has_its_remedy(app):
    team = Team(app, task_retries=1)
    team.run("a", reason="no")
    team.host.automation("a", "items", task_scope="other", prompt="Something else")
    team.items.clear()
    team.host.advance(HOUR)
    team.run()
    viewer = Viewer(team)
    assert viewer.post(viewer.buttons()["Skip them"]).text == "Skipped 1 task."
    assert viewer.get("/health").status_code == 200


def test_a_cancel_is_called_that_everywhere_and_is_no_failure(team):
    team.run("a", kill_at=1)
    viewer = Viewer(team)
    assert viewer.post(viewer.buttons()["Cancel"]).status_code == 200
    for _ in ("before its hook has heard", "and after"):
        texts = [viewer.text(x) for x in viewer.links("/search?q=a", "task")]
        texts += [viewer.text(x) for x in ("/", "/tasks?state=cancelled")]
        for words in (["status"], ["tasks", "list"], ["tasks", "log"], ["tasks", "why", "a"]):
            texts.append(operate(team.host, *words).stdout)
        assert all("cancelled" in x and not re.search("skipped|failed", x) for x in texts)
        assert viewer.metric("recent_attempts", outcome="failed") == [0]
        assert report(team.host, "tasks", "retry", "--all") == []
        assert report(team.host, "tasks", "skip", "--all") == []
        team.host.advance(3 * HOUR)
        team.run()
    (task,) = report(team.host, "tasks", "list")
    assert (task["state"], task["exact_state"]) == ("skipped", "cancelled")


def test_the_first_screen_is_green_only_while_tasks_can_start(app):
    def verdict():
        tone = re.search('class="verdict (\\w+)', viewer.get("/").text)[1]
        return f"{tone}: {viewer.text(part='verdict')}"

    team = Team(app, task_daily_cost=5)
    team.run("a", cost=1)
    viewer = Viewer(team)
    assert verdict().startswith("good: Healthy")
    team.host.advance(9 * HOUR)
    assert verdict().startswith("mixed: No host has polled lately")
    team.run("b", cost=4)
    assert re.match(r"mixed: No task can start .* daily cost of \$5.00", verdict())
    viewer.post(f"{viewer.buttons()['Pause']}&for=1h")
    assert verdict().startswith("mixed: Paused") and viewer.metric("paused") == [1]


def test_one_machines_host_does_not_make_anothers_look_healthy(app, team):
    team.run("a")
    team.host.advance(9 * HOUR)
    offered(team.host, {"repository": "web"}, home="/another")
    viewer = Viewer(team)
    assert viewer.text(part="verdict").startswith("1 of 2 automations not polled lately")
    assert re.findall("quiet|healthy", viewer.text(part="automations")) == ["quiet", "healthy"]


def test_a_long_task_is_the_first_that_has_ended(team):
    team.run("long", *"abcdefghi")
    with beside(team.host), open_ledger(read_only=False) as store:
        store.write("UPDATE curupira_attempts SET ended = ended + 60 WHERE key = 'long'")
    viewer = Viewer(team)
    assert viewer.keys("/")[0] == viewer.keys("/attempts?sort=ended")[0] == "long"


def test_cost_is_summed_by_period_and_by_task_and_a_part_is_a_lower_bound(state, app):
    team = Team(app, task_daily_cost=100)
    team.run("old", cost=8)
    team.host.advance(10 * DAY)
    team.run("twice", cost=2, reason="no")
    team.host.advance(2 * DAY)
    operate(team.host, "tasks", "retry", "twice")
    team.run(cost=2)
    team.run("once", cost=3.019)
    viewer = Viewer(team)
    assert "$5.02 $7.02 $15.02" in viewer.text("/cost", "by-automation")
    assert viewer.keys("/cost?period=month") == ["old", "twice", "once"]
    assert "twice A title $4.00 2 attempts" in viewer.text("/cost?period=day", "by-task")
    with beside(team.host), open_ledger(read_only=False) as store:
        (claim,) = history.select(store, "key = 'once'")
        store.atomically(lambda: history.save(store, claim.but(cost_is_partial=True)))
    for path in ("/", "/attempts", "/cost", viewer.links("/", "task")[0]):
        assert "at least $3.01" in viewer.text(path) and "$3.02" not in viewer.text(path)
    assert "Daily cost at least $5.01" in viewer.text() and "$5.02" not in viewer.text()
    assert "at least $5.01" in operate(team.host, "status").stdout
    assert "at least $3.01" in operate(team.host, "tasks", "log").stdout


def test_the_lists_have_pages_filters_and_orders(state, app, monkeypatch):
    def walk(path):
        following = re.search('rel="next" href="([^"]*)', viewer.get(path).text)
        rest = walk("/" + following[1].replace("&amp;", "&")) if following else ""
        return "".join(viewer.keys(path)) + rest

    monkeypatch.setattr(tasks, "MOST_LISTED", 2)
    monkeypatch.setitem(pages._TEMPLATES.globals, "MOST_LISTED", 2)
    team = Team(app)
    team.run("a", cost=2)
    team.host.advance(2 * DAY)
    team.run("b", "c", "d", cost=1)
    team.run("e", cost=3, reason="no")
    team.run("f", kill_at=1)
    with beside(team.host):
        today = date.fromtimestamp(now())
    viewer, scope = Viewer(team), report(team.host, "status")[0]["scope"]
    assert f"/attempts?day={today}&sort=started" in viewer.links("/", "attempts")
    expected = {
        "/attempts": "fedcba",
        f"/attempts?sort=oldest&scope={scope}": "abcdef",
        "/attempts?sort=cost": "eadcb",
        f"/attempts?sort=cost&day={today}&outcome=succeeded": "dcb",
        "/attempts?outcome=running": "f",
        "/tasks": "e",
        "/tasks?state=finished": "dcba",
    }
    assert {path: walk(path) for path in expected} == expected


@pytest.mark.slow
def test_sums_and_a_busy_days_pages_are_those_of_the_attempts_themselves(state):
    with beside(fill(state, 900)), open_ledger(read_only=True) as store:
        claims = sorted(history.select(store, "TRUE"), key=lambda one: one.started)
        for first, last in combinations(claims[400:406], 2):
            for shift in (0, 1):
                start, end = first.started + shift, last.started + shift
                costs = [one.cost for one in claims if start <= one.started < end]
                sums = Totals(reports.tallies(store, start, end))
                assert (sums.outcomes.total(), sums.cost) == (len(costs), pytest.approx(sum(costs)))
        for order in ("cost", "ended"):
            wanted = browsing.Attempts([claims[0].scope], start=claims[800].started, order=order)
            seen, after = [], None
            while page := wanted.page(store, 7, after):
                seen, after = [*seen, *map(wanted.place, page)], wanted.place(page[-1])
            assert seen == sorted(map(wanted.place, claims[800:]), reverse=True)


def test_a_search_gives_the_key_first_and_says_if_there_are_more(team):
    team.run("7", title="Seven")
    team.run(*(f"k{n}" for n in range(tasks.MOST_FOUND + 5)), title="Fix 7 things")
    viewer = Viewer(team)
    assert viewer.keys("/search?q=%237")[:2] == ["7", f"k{tasks.MOST_FOUND + 4}"]
    assert "There are more" in viewer.text("/search?q=thin")
    assert len(report(team.host, "tasks", "list", "things")) == tasks.MOST_FOUND + 5


def test_an_old_ticket_is_found_by_its_number_however_many_mention_that(state, app):
    team = Team(app)
    team.run("OPS-7")
    team.run("x", url="https://git.example/acme/web/issues/7")
    team.run(*(f"k{n}x" for n in range(tasks.MOST_FOUND + 5)), title="Fix 7 things in ops")
    viewer = Viewer(team)
    for text, first in {"%237": {"OPS-7", "x"}, "ops7": {"OPS-7"}, "web+7": {"x"}}.items():
        assert {*viewer.keys(f"/search?q={text}")[: len(first)]} == first
    assert len(viewer.keys("/search?q=ops+7")) == 6
    assert "There are more" in viewer.text("/search?q=ops+7")
    assert "There are more" not in viewer.text("/search?q=web+7")
    assert viewer.keys("/search?q=") == viewer.keys("/search?q=%23") == []


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("https://site.example/a?b=c#d", "https://site.example/a?b=c#d"),
        ("HTTP://me:hunter2@site.example/", "http://site.example/"),
        *(
            (x, None)
            for x in ("javascript:alert(1)", "//site.example", "http:/x", "http://[", None)
        ),
    ],
)
def test_a_link_is_only_ever_http_or_https(url, link):
    assert links.outward(url) == link


def test_the_tickets_and_the_pull_requests_links_are_shown(app, team):
    @app.on_finished("items")
    def deliver(item, attempt: Attempt):
        attempt.link = "https://git.example/pulls/2"

    team.run("a", url="https://git.example/issues/1")
    team.run("b", url="javascript:alert(1)")
    viewer = Viewer(team)
    for path in ("/", "/attempts", viewer.links("/search?q=a", "task")[0]):
        page = viewer.get(path).text
        assert '"https://git.example/issues/1"' in page and '"https://git.example/pulls/2"' in page
        assert "javascript:" not in page


def test_an_unknown_address_gets_a_page(team):
    team.run("a", reason="no")
    viewer = Viewer(team)
    wrong = ("day=soon", "sort=x", "scope=x", "after=nan&at=1", "after=1&at=1e99")
    for path in ("/nothing", "/static/no.css", "/diff", *(f"/attempts?{x}" for x in wrong)):
        assert viewer.get(path).status_code == 404
        assert viewer.text(path).startswith("(1) No such page")
    assert 'href="../../static/page.css' in viewer.get("/a/b/c").text
