"""What an extension remembers between processes: which keys have run, and when to wait."""
