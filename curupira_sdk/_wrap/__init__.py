"""`curupira-sdk wrap`: an extension that fronts another, and gives it the SDK's delivery."""
