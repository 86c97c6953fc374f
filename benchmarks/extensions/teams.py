"""One trigger for many automations, with no work for any of them."""

from curupira_sdk import Curupira

app = Curupira(name="bench", version="1.0.0")


@app.trigger(key="id")
def teams(team: int) -> list[dict]:
    return []


app.run()
