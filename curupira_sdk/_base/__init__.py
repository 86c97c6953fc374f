"""What every other part may use: the host's rules, JSON, schemas and redaction."""
