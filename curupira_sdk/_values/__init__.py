"""Python values and their types: loading a setting, dumping an item, and restoring it."""
