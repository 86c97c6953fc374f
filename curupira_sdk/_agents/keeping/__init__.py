"""The steps of `work`, which keeps what an agent made."""
