"""What every other part may use: the host's rules, JSON, schemas and secrets."""

MASK = "**********"  # what is shown in place of a secret
