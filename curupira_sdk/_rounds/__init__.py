"""One process's work for the host: reading a source, offering items, claiming tasks."""
