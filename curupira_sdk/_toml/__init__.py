"""TOML: `write` needs only the standard library, and `read` belongs to the tools."""
