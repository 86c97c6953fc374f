"""Running an author's code in a process, and answering the host from it."""
