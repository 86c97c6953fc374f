"""What `status` and the `tasks` commands do."""
