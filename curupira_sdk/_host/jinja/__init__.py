"""MiniJinja, the host's template engine, made to behave as the host's build of it does."""
