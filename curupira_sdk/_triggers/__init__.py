"""What an author declares: triggers, their settings, their items and their hooks."""
