"""What the launcher leaves behind about each agent, and reading it."""
