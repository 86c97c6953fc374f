"""`make monitor`: fake agents work through some days under the real host, in a scratch home, and
the monitor serves that ledger. Arguments are passed on to the monitor."""

import json
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from tests.support.operating import DAY, HOUR
from tests.support.tools import wait_until, write_extension
from tests.support.world import World

EXTENSION = """
import json
from pathlib import Path
app = Curupira(name="tracker", version="1.0.0")

@app.trigger(key="id", lock="area")
def issues(label: str, cursor: Cursor[int]):
    for place, issue in enumerate(json.loads(Path("issues.json").read_text()), 1):
        if place > (cursor.value or 0):
            cursor.value = place
            if (issue["area"] in ("ci", "docs")) == (label == "chore"):
                yield issue

@app.on_started(issues)
def begin(issue):
    if issue["area"] == "release":
        raise RetryLater(4 * 3600, "the release branch is frozen")

@app.on_finished(issues)
def deliver(issue, attempt: Attempt):
    if attempt.outcome == "succeeded":
        attempt.link = f"https://git.example.com/acme/api/pulls/{int(issue['id'][4:]) + 200}"
"""
TABLE = 'trigger_type = "ext/issues"\ntask_retries = 0\n'
AUTOMATIONS = {
    "tickets": f'{TABLE}label = "agent"\ntask_daily_cost = 20',
    "chores": f'{TABLE}label = "chore"',
}
CODE = '"""{title}."""\n\n\ndef check_{area}(request):\n    return request.is_valid\n'
TEST = "from src.{area} import check_{area}\n\n\ndef test_it(ok):\n    assert check_{area}(ok)\n"
TOO_LONG = "The prompt is too long: 214,310 tokens, and the model takes 200,000."
# How many days ago, and each issue's area, title and cost.
PAST = {
    12: [("auth", "Expire reset links after an hour", 1.42), ("docs", "Fix broken links", 0.31)],
    11: [("search", "Escape quotes in queries", 0.88)],
    8: [("billing", "Round VAT on each line", 2.75), ("api", "Return 404 for no team", 0.64)],
    7: [
        ("ci", "Cache the wheels", 0.52),
        ("auth", "Log failed logins", 1.1),
        ("ui", "Add alt text", 0.9),
    ],
    6: [("api", "Validate page sizes", 1.93)],
    5: [("mail", "Retry bounced mail", 2.2), ("search", "Index team names", 1.35)],
    4: [
        ("ui", "Keep filters on reload", 1.6),
        ("ci", "Pin the linter", 0.2),
        ("api", "Add ETags", 2.4),
    ],
    1.1: [("docs", "Describe webhooks", 0.74), ("billing", "Show the next invoice", 1.81)],
    0.03: [
        ("auth", "Rate-limit the login form", 1.27),
        ("orm", "Move every model to the new ORM", 3.9),
        ("export", "Quote commas in the CSV export", 0.58),
    ],
}
NOW = [
    ("search", "Search is slow for large teams"),
    ("billing", "Send receipts in the customer's language"),
    ("search", "Highlight matches in results"),
    ("release", "Backport the session fix"),
]


def event(kind, **members):
    """A line as OpenCode prints it."""
    return f"printf '%s\\n' {shlex.quote(json.dumps({'type': kind, **members}))}"


def tool(name, **arguments):
    return event("tool_use", part={"tool": name, "state": {"input": arguments}})


def work(area, title, cost=None):
    """The fake agent's commands. With no cost, it works for as long as the demo runs."""
    steps = [
        event("text", part={"text": f"I will start with the code in {area}."}),
        tool("read", filePath=f"src/{area}.py"),
        "mkdir -p src tests",
        f"printf %s {shlex.quote(CODE.format(area=area, title=title))} > src/{area}.py",
        tool("edit", filePath=f"src/{area}.py"),
        f"git add -A; git -c user.name=agent -c user.email=a@example.com commit -qm {area}",
        f"printf %s {shlex.quote(TEST.format(area=area))} > tests/test_{area}.py",
        tool("bash", command=f"pytest tests/test_{area}.py"),
    ]
    if cost is None:
        return [*steps, "sleep 86400"]
    steps.append(event("step_finish", part={"cost": cost, "tokens": {"total": int(cost * 81_000)}}))
    if area == "orm":
        return [*steps, event("error", error=TOO_LONG), "exit 1"]
    summary = f"I changed src/{area}.py and added a test, which passes."
    return [*steps, event("text", part={"text": summary})]


def add(world, issues, new):
    for area, title, *cost in new:
        id = f"API-{101 + len(issues)}"
        url = f"https://tracker.example.com/browse/{id}"
        issues.append({"id": id, "area": area, "title": title, "url": url})
        (world.root / id).write_text("\n".join(work(area, title, *cost)))
    (world.root / "issues.json").write_text(json.dumps(issues))


def fill(world):
    """Returns the host, which is left watching."""
    argv, issues = [sys.executable, write_extension(world.root, EXTENSION)], []
    world.configure(argv, AUTOMATIONS, prompt="${id}", max_active_tasks=3)
    world.agent(shell='. "$0/$1"')
    for days, new in PAST.items():
        print(f"{days * DAY / HOUR:.0f} h ago: {', '.join(one[1] for one in new)}", flush=True)
        world.env["_CURUPIRA_SDK_CLOCK"] = str(-days * DAY)
        add(world, issues, new)
        done = world.run("run", timeout=300)
        if len(world.prompts()) != len(issues):
            sys.exit(f"The run did not go as the demo says.\n{done.stdout}{done.stderr}")
    del world.env["_CURUPIRA_SDK_CLOCK"]
    add(world, issues, NOW)
    return world.start("run", "--watch")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder:
        world = World(folder, outcomes=True)
        host, sdk = fill(world), [sys.executable, "-m", "curupira_sdk"]
        try:
            wait_until(lambda: len(world.prompts()) == sum(map(len, PAST.values())) + 2)
            print(f"Ctrl-C ends this. To try the commands too, set HOME={world.home}")
            subprocess.run([*sdk, "monitor", "--every", "2s", *sys.argv[1:]], env=world.env)
        finally:
            cancel = [*sdk, "tasks", "cancel", "--state", "started", "--all"]
            subprocess.run(cancel, env=world.env, capture_output=True)
            world.kill(host)
