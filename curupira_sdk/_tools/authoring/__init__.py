"""What the commands for authors do: new, inspect, try, tasks and mcp."""
