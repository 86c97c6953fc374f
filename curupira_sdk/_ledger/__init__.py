"""What an extension remembers between processes. All SQL is here, and nothing else."""
