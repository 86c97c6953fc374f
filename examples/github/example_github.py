"""A label on a GitHub issue starts an agent, and its work comes back as a pull request."""

from curupira_sdk import Curupira
from curupira_sdk.connectors import GitHubIssues, connect

app = Curupira(name="example-github", version="1.0.0")
connect(app, GitHubIssues)

if __name__ == "__main__":
    app.run()
