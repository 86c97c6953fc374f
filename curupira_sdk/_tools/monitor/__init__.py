"""`curupira-sdk monitor`: the page, health, metrics and alerts, all views of one overview."""
