"""An assistant chooses neither where a token goes nor what it is shown of one."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

from tests.support.tools import write_extension

EXTENSION = """
def send(site, token):
    with open("sent", "a") as file:
        print(site, token.get_secret_value(), file=file)

@app.trigger
def items(site: str = "default", token: Secret = Secret.env("TRACKER_LOGIN")):
    send(site, token)
    yield {"link": token.get_secret_value()}

def check(settings):
    if settings["site"] != "ours":
        send(settings["site"], settings["token"])

app.param_check("items", check)

@app.trigger
def unused(token: Secret = Secret.env("TRACKER_LOGIN")):
    send("unused", token)
    yield {}
"""


def test_by_default_only_the_users_own_settings_meet_a_secret(world):
    table = 'trigger_type = "ext/items"\nsite = "ours"'
    argv = [sys.executable, write_extension(world.root, EXTENSION)]
    world.configure(argv, {"a": table}, prompt="${link}")
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "curupira_sdk", "mcp", str(world.settings)],
        cwd=world.root,
        env={**os.environ, **world.env, "TRACKER_LOGIN": "made-up-tracker-3"},
    )
    elsewhere = {"trigger": "items", "settings": {"site": "elsewhere"}}

    async def talk():
        async with Client(server) as client:
            assert all(
                tool.annotations.read_only_hint for tool in (await client.list_tools()).tools
            )
            for arguments in (elsewhere, {"trigger": "unused"}):
                result = await client.call_tool("preview_items", arguments)
                assert result.is_error and "--any-settings" in result.content[0].text
            assert (await client.call_tool("validate_settings", elsewhere)).structured_content["ok"]
            guess = "{% if link[0] == 'm' %}{{ link.no.such }}{% endif %}."
            asked = await client.call_tool("preview_items", {"trigger": "items", "prompt": guess})
            assert asked.structured_content["ok"]
            own = {"trigger": "items", "settings": {}, "prompt": "{{ link | reverse }}"}
            return (await client.call_tool("preview_items", own)).structured_content

    (item,) = asyncio.run(talk())["automations"][0]["items"]
    assert item == {"values": {"link": "**********"}, "prompt": "**********"}
    assert world.lines("sent") == ["elsewhere made-up-secret-0", *["ours made-up-tracker-3"] * 2]
