"""What only older data needs. Nothing but `curupira-sdk ledger upgrade` imports this."""
