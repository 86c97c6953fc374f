"""A label on a Gitea issue starts an agent, and its work comes back as a pull request."""

from curupira_sdk import Curupira
from curupira_sdk.connectors import GiteaIssues, connect

app = Curupira(name="example-gitea", version="1.0.0")
connect(app, GiteaIssues)

if __name__ == "__main__":
    app.run()
